"""Counts the pods for which each rule was decisive: without it, other nodes would have been feasible.

The test compares the whole set of feasible nodes, so each of these pods would show a scheduler that lacks the rule.
"""

import copy
from collections import Counter

from e2e.differential.random_nodes import REQUIRED
from e2e.differential.random_pods import RUN
from pumice.api.kinds import POD
from pumice.api.objects import Key

ENOUGH = 10

# These are decisive if they alone refuse some node.
_PHRASES = (
    *("Insufficient cpu", "Insufficient memory", "Insufficient nvidia.com/gpu", "Insufficient pods"),
    *("were unschedulable", "untolerated taint", "free ports"),
    *("match pod affinity rules", "match pod anti-affinity rules", "existing pods anti-affinity rules"),
    *("topology spread constraints", "missing required label"),
    *("unbound immediate", "no available disk", "ReadWriteOncePod", "max volume count", "no available volume zone"),
    *("PersistentVolume's node affinity", "persistent volumes to bind", "enough free storage"),
)


def _the_pod(spec):
    return [spec]


def _affinity(spec):
    return [spec.get("affinity", {})]


def _terms(spec):
    affinity = spec.get("affinity", {})
    return [term for side in ("podAffinity", "podAntiAffinity") for term in affinity.get(side, {}).get(REQUIRED, ())]


def _spread(spec):
    return spec.get("topologySpreadConstraints", [])


def _init_containers(spec):
    return spec.get("initContainers", [])


# These are decisive if the feasible nodes change when a field is taken out of some parts of the pod.
_FIELDS = {
    **{name: (_the_pod, name) for name in ("nodeSelector", "tolerations", "initContainers", "overhead")},
    "pod-level requests": (_the_pod, "resources"),
    "sidecars": (_init_containers, "restartPolicy"),
    "nodeAffinity": (_affinity, "nodeAffinity"),
    **{name: (_terms, name) for name in ("namespaces", "namespaceSelector", "matchLabelKeys", "mismatchLabelKeys")},
    **{name: (_spread, name) for name in ("maxSkew", "minDomains", "nodeAffinityPolicy", "nodeTaintsPolicy")},
    "spread's matchLabelKeys": (_spread, "matchLabelKeys"),
}


def _gone(mirror, pod):
    mirror.remove(POD, Key.of(pod))


def _staying(mirror, pod):
    metadata = {name: value for name, value in pod["metadata"].items() if name != "deletionTimestamp"}
    mirror.put(POD, pod | {"metadata": metadata})


# And these, if they change when the terminating pods do.
_TERMINATING = {"terminating pods are still there": _gone, "spread leaves out terminating pods": _staying}


class Coverage:
    def __init__(self):
        self.decisive = Counter(dict.fromkeys((*_PHRASES, *_FIELDS, *_TERMINATING), 0))
        """Rules that take a second look at the pod are counted only up to ENOUGH."""

    def note(self, mirror, pod, filtering):
        """It leaves the mirror as it was."""
        for phrase in _PHRASES:
            refused = filter(None, filtering.reasons.values())
            self.decisive[phrase] += any(all(phrase in reason for reason in reasons) for reasons in refused)
        for name, (parts, field) in _FIELDS.items():
            if self.decisive[name] < ENOUGH and any(field in part for part in parts(pod["spec"])):
                self.decisive[name] += mirror.filtering(_without(pod, parts, field)).feasible != filtering.feasible
        for name, change in _TERMINATING.items():
            if self.decisive[name] < ENOUGH and _spread(pod["spec"]):
                self.decisive[name] += _after(change, mirror, pod).feasible != filtering.feasible
        mirror.put(POD, pod)

    def too_rare(self):
        return {name: count for name, count in self.decisive.items() if count < ENOUGH}


def _without(pod, parts, field):
    pod = copy.deepcopy(pod)
    for part in parts(pod["spec"]):
        if part.pop(field, None) and field.endswith("atchLabelKeys"):  # the API server has put them in the selector
            selector = part["labelSelector"]
            selector["matchExpressions"] = [each for each in selector.get("matchExpressions", ()) if each["key"] != RUN]
        if field == "maxSkew":
            part[field] = 1
    return pod


def _after(change, mirror, pod):
    terminating = [each for each in mirror.objects[POD].values() if "deletionTimestamp" in each["metadata"]]
    for each in terminating:
        change(mirror, each)
    filtering = mirror.filtering(pod)
    for each in terminating:
        mirror.put(POD, each)
    return filtering
