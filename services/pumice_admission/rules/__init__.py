"""What is defaulted, refused and warned about, kind by kind. The rules are pure, so they need no cluster."""
