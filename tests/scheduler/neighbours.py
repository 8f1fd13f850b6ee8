"""Manifests for pod affinity and topology spread, and Kubernetes' rules for them, written out pod by pod."""

import math
from collections import Counter

from pumice.api.selectors import LabelSelector

REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"
HOST, ZONE = "kubernetes.io/hostname", "topology.kubernetes.io/zone"


def selector(labels):
    """Takes labels, or expressions as (key, operator, *values)."""
    if isinstance(labels, dict):
        return {"matchLabels": labels}
    return labels and {"matchExpressions": [{"key": k, "operator": op, "values": values} for k, op, *values in labels]}


def term(key, labels, **fields):
    return {"topologyKey": key, "labelSelector": selector(labels), **fields}


def ties(near=(), far=(), likes=(), dislikes=()):
    """The preferred ones are pairs of a weight and a term."""

    def side(required, preferred):
        return {REQUIRED: list(required), PREFERRED: [{"weight": w, "podAffinityTerm": t} for w, t in preferred]}

    return {"affinity": {"podAffinity": side(near, likes), "podAntiAffinity": side(far, dislikes)}}


def constraint(key, labels, skew=1, *, soft=False, **fields):
    when = "ScheduleAnyway" if soft else "DoNotSchedule"
    return {**term(key, labels), "maxSkew": skew, "whenUnsatisfiable": when, **fields}


def spread(*constraints):
    return {"topologySpreadConstraints": list(constraints)}


def namespace(name, **labels):
    return {"kind": "Namespace", "metadata": {"name": name, "labels": labels}}


def labels_of(raw):
    return raw["metadata"].get("labels") or {}


def matches(raw_selector, labels):
    return raw_selector is not None and LabelSelector.model_validate(raw_selector).matches(labels)


def terms_of(pod, side, kind):
    return pod["spec"].get("affinity", {}).get(side, {}).get(kind, [])


class PlainRules:
    def __init__(self, nodes, placed, namespaces):
        """`nodes` and `namespaces` have manifests by name; `placed` has a manifest, a node's name and a flag for a pod
        that is terminating."""
        self.nodes, self.namespaces = nodes, namespaces
        self.placed = [(pod, labels_of(nodes[on]), on, leaving) for pod, on, leaving in placed if on in nodes]

    def allows(self, pod, node):
        here = labels_of(self.nodes[node])
        return self.has_company(pod, here) and not self.is_shunned(pod, here) and self.is_spread(pod, here)

    def selects(self, owner, term, other):
        names, by_labels = term.get("namespaces", []), term.get("namespaceSelector")
        if not names and by_labels is None:
            names = [owner["metadata"]["namespace"]]
        where = other["metadata"]["namespace"]
        in_scope = where in names or matches(by_labels, labels_of(self.namespaces[where]))
        return in_scope and matches(term["labelSelector"], labels_of(other))

    def has_company(self, pod, here):
        terms = terms_of(pod, "podAffinity", REQUIRED)
        keys = [each["topologyKey"] for each in terms]
        wanted = [there for other, there, *_ in self.placed if all(self.selects(pod, each, other) for each in terms)]
        domains = {(key, there[key]) for there in wanted for key in keys if key in there}
        if not all(key in here for key in keys):
            return False
        is_first = not domains and all(self.selects(pod, each, pod) for each in terms)
        return is_first or all((key, here[key]) in domains for key in keys)

    def is_shunned(self, pod, here):
        return any(
            self.selects(a, each, b) and _share(each, here, there)
            for other, there, *_ in self.placed
            for a, b in ((pod, other), (other, pod))
            for each in terms_of(a, "podAntiAffinity", REQUIRED)
        )

    def is_spread(self, pod, here):
        constraints = _constraints(pod, "DoNotSchedule")
        for each in constraints:
            if each["topologyKey"] not in here:
                return False
            counts = self.counts(pod, each, constraints)
            least = min(counts.values()) if len(counts) >= each.get("minDomains", 1) else 0
            own = matches(each["labelSelector"], labels_of(pod))
            if counts[here[each["topologyKey"]]] + own - least > each["maxSkew"]:
                return False
        return True

    def counts(self, pod, constraint, constraints):
        counts = Counter()
        for name, node in self.nodes.items():
            labels, taints = labels_of(node), node["spec"].get("taints", ())
            unselected = not pod["spec"].get("nodeSelector", {}).items() <= labels.items()
            tainted = not pod["spec"].get("tolerations") and any(each["effect"] == "NoSchedule" for each in taints)
            if (
                any(each["topologyKey"] not in labels for each in constraints)
                or (unselected and constraint.get("nodeAffinityPolicy") != "Ignore")
                or (tainted and constraint.get("nodeTaintsPolicy") == "Honor")
            ):
                continue
            staying = (other for other, _, on, leaving in self.placed if on == name and not leaving)
            counts[labels[constraint["topologyKey"]]] += sum(self.selects(pod, constraint, other) for other in staying)
        return counts

    def affinity_scores(self, pod, candidates):
        sums = dict.fromkeys(candidates, 0)
        for name in candidates:
            for other, there, *_ in self.placed:
                for a, b in ((pod, other), (other, pod)):
                    for side, sign in (("podAffinity", 1), ("podAntiAffinity", -1)):
                        for each in terms_of(a, side, PREFERRED):
                            near = _share(each["podAffinityTerm"], labels_of(self.nodes[name]), there)
                            sums[name] += sign * each["weight"] * (near and self.selects(a, each["podAffinityTerm"], b))
        least, span = min(sums.values()), max(sums.values()) - min(sums.values())
        return {name: int(100 * ((total - least) / span)) if span else 0 for name, total in sums.items()}

    def spread_scores(self, pod, candidates):
        constraints = _constraints(pod, "ScheduleAnyway")
        keys = {each["topologyKey"] for each in constraints}
        scored = {name: labels for name in candidates if keys <= (labels := labels_of(self.nodes[name])).keys()}
        crowding = dict.fromkeys(scored if constraints else (), 0.0)
        for each in constraints:
            counts, key = self.counts(pod, each, constraints), each["topologyKey"]
            weight = math.log(len({labels[key] for labels in scored.values()}) + 2)
            for name, labels in scored.items():
                crowding[name] += counts[labels[key]] * weight + each["maxSkew"] - 1
        rounded = {name: math.floor(value + 0.5) for name, value in crowding.items()}
        least, most = min(rounded.values(), default=0), max(rounded.values(), default=0)
        scores = {name: 100 * (most + least - value) // most if most else 100 for name, value in rounded.items()}
        return dict.fromkeys(candidates, 0) | scores


def _share(term, here, there):
    return term["topologyKey"] in here and here[term["topologyKey"]] == there.get(term["topologyKey"])


def _constraints(pod, when):
    return [each for each in pod["spec"].get("topologySpreadConstraints", ()) if each["whenUnsatisfiable"] == when]
