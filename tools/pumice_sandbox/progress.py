"""How slow work tells whoever is waiting what it is doing."""


class Progress:
    """Shows nothing. The command line overrides it."""

    def step(self, text: str) -> None:
        """A new step has begun, and the one before it is done."""

    def downloaded(self, done: int, total: int) -> None:
        """Bytes fetched so far in the current step. May be called from any thread."""


SILENT = Progress()
