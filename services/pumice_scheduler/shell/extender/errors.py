"""How a call to an extender can go wrong. Each text follows the words "the extender failed: "."""


class CallFailed(Exception):
    pass


class NoContact(CallFailed):
    """It was not the request's fault, so another form of it would fare no better."""


class TimedOut(NoContact):
    pass


class Objected(CallFailed):
    """The extender itself reports an error. That counts even if it is ignorable."""


def describe(error: Exception) -> str:
    return f"the extender failed: {error}"
