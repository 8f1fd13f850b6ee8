"""`pumice apply` and `pumice validate`."""
