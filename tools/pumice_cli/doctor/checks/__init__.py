"""Each module judges one side of an installation. They are pure: facts in, findings out."""
