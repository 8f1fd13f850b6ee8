"""The JobFlow and JobTemplate controllers."""
