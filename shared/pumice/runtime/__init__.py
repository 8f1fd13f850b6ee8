"""The reconciler framework that every service runs on."""
