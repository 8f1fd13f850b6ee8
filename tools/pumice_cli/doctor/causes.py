"""The names by which a finding of one check points to its cause in another."""

UNNAMED_SERVICE = "an address that does not say which service it is"
WEBHOOK = "the API server cannot call the webhook"


def crd(name: str) -> str:
    return f"the CRD {name} is not served"


def down(component: str) -> str:
    return f"no replica of the {component} works"


def rights(component: str) -> str:
    return f"the {component} lacks a right"


def configuration(component: str) -> str:
    return f"the configuration of the {component} is faulty"


def rival(component: str) -> str:
    return f"something else does the work of the {component}"
