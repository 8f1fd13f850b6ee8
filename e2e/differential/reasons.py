"""Compares how many nodes each scheduler charges to each reason."""

import re
from collections import Counter

# kube-scheduler's filters in their order, each with the phrases of either scheduler. It names only the first filter
# that refuses a node, but may give several of that filter's reasons.
_FILTERS = {
    "unusable claim": ("not found", "unbound immediate PersistentVolumeClaims"),
    "cordon": ("were unschedulable",),
    "node selector or affinity": ("match Pod's node affinity/selector",),
    "taint": ("untolerated taint",),
    "host port": ("free ports",),
    "resources": ("Insufficient", "Too many pods"),
    "inline disk": ("no available disk",),
    "ReadWriteOncePod": ("ReadWriteOncePod",),
    "attach limit": ("max volume count",),
    "volume binding": ("PersistentVolume's node affinity", "persistent volumes to bind", "enough free storage"),
    "volume zone": ("no available volume zone",),
    "spread": ("topology spread constraints",),
    "pod affinity": ("match pod affinity rules",),
    "pod anti-affinity": ("match pod anti-affinity rules",),
    "other pods' anti-affinity": ("existing pods anti-affinity rules",),
}
_ORDER = list(_FILTERS)
_TALLIED = re.compile(r"(?:: |, )(\d+) ([^,]+)")
# Nodes that a pod's `matchFields` do not name are set aside before the first filter, whatever else refuses them.
_NOT_TALLIED = ("didn't satisfy plugin(s) [NodeAffinity]", "pod affinity terms conflict")


def is_comparable(refusal):
    return bool(refusal) and not any(phrase in refusal for phrase in _NOT_TALLIED)


def miscounts(refusal, filtering):
    """The filters to which kube-scheduler's message and Pumice's reasons charge different numbers of nodes."""
    ours = Counter(min(map(_filter_of, reasons), key=_ORDER.index) for reasons in filtering.reasons.values() if reasons)
    tally = _TALLIED.findall(refusal) or [(len(filtering.reasons), refusal)]
    theirs = {name: [int(count) for count, reason in tally if _filter_of(reason) == name] for name in _FILTERS}
    return [name for name, counts in theirs.items() if not max(counts, default=0) <= ours[name] <= sum(counts)]


def _filter_of(reason):
    for name, phrases in _FILTERS.items():
        if any(phrase in reason for phrase in phrases):
            return name
    raise AssertionError(f"no filter is known to say {reason!r}")
