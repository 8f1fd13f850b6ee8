"""`pumice explain` against the real services."""
