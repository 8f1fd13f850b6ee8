"""`pumice demo`: a script (the tour, or the user's own manifests) played on a sandbox while a picture follows it."""
