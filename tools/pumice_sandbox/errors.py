"""The two ways in which a sandbox ends early."""


class SandboxError(Exception):
    """A fault that the user can act on. The message says what is wrong and, where one is known, the remedy."""


class Interrupted(BaseException):
    """A signal asked us to stop, and we have."""

    def __init__(self, signal_number: int) -> None:
        self.exit_code = 128 + signal_number
