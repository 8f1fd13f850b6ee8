"""Label selectors in the form that `kubectl get -l` takes."""

import re

from pumice.api.selectors import LabelSelector, Requirement

_KEY, _VALUE = "[A-Za-z0-9][-A-Za-z0-9_./]*+", "[-A-Za-z0-9_.]*+"
_REQUIREMENT = re.compile(
    rf"\s*+(?:!\s*+(?P<absent>{_KEY})|(?P<key>{_KEY})\s*+(?:(?P<sign>==?|!=)\s*+(?P<value>{_VALUE})"
    rf"|(?P<word>in|notin)\s*+\((?P<values>[-A-Za-z0-9_.,\s]*+)\))?)\s*+(?:,(?!$)|$)"
)
_OPERATORS = {"=": "In", "==": "In", "in": "In", "!=": "NotIn", "notin": "NotIn", None: "Exists"}


def parse_selector(text: str) -> LabelSelector:
    """Raises ValueError."""
    requirements, position = [], 0
    while position < len(text):
        match = _REQUIREMENT.match(text, position)
        if match is None:
            raise ValueError("it must be a label selector, such as region=eu,tier in (a,b),!spot")
        listed = match["values"] if match["word"] else match["value"]
        requirements.append(
            Requirement(
                key=match["absent"] or match["key"],
                operator="DoesNotExist" if match["absent"] else _OPERATORS[match["sign"] or match["word"]],
                values=() if listed is None else tuple(map(str.strip, listed.split(","))),
            )
        )
        position = match.end()
    return LabelSelector(match_expressions=tuple(requirements))
