class CommandError(Exception):
    """Ends a command with exit code 1. The message is all that the user sees, so it names the cause."""
