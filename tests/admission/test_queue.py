import pytest
from hypothesis import given
from hypothesis import strategies as st

from pumice.api.keys import HIERARCHY, HIERARCHY_WEIGHTS
from pumice_admission.rules.queue import (
    QueuePolicy,
    concerns_other_queues,
    default_queue,
    validate_queue,
    validate_queue_deletion,
)
from tests.admission.helpers import assert_findings, make_queue

POLICY = QueuePolicy(max_depth=3)
PATH, WEIGHTS = f"metadata.annotations[{HIERARCHY}]", f"metadata.annotations[{HIERARCHY_WEIGHTS}]"


def placed(path, weights):
    return {HIERARCHY: path, HIERARCHY_WEIGHTS: weights}


def cpu(amount):
    return {"cpu": amount}


def guaranteed(amount):
    return {"deserved": cpu(amount), "guarantee": {"resource": cpu(amount)}}


STORED = [
    make_queue("root"),
    make_queue("lab", capability=cpu(10), deserved=cpu(8), guarantee={"resource": cpu(4)}),
    make_queue("team", parent="lab", **guaranteed(3)),
    make_queue("intern", parent="team", capability=cpu(6)),
    make_queue("busy", {"allocated": {"pods": "2"}}),
    make_queue("idle", {"allocated": {"pods": "0"}, "state": "Closing"}),
    make_queue("drf", annotations=placed("root/eng/dev", "1/2/3")),
]


def faults(queue, stored=STORED, policy=POLICY):
    """A queue with a stored name is an update. Like the server, this looks at other queues only when told to."""
    old = next((other for other in stored if other.metadata.name == queue.metadata.name), None)
    return validate_queue(queue, old, stored if concerns_other_queues(queue, old) else [], policy).faults


DEFAULTS = {
    "no spec at all": ({}, {"spec": {"reclaimable": True, "weight": 1}}),
    "a weight of zero": ({"spec": {"weight": 0}}, {"spec": {"reclaimable": True, "weight": 1}}),
    "given values stay, even for the schema to refuse": (
        {"spec": {"reclaimable": False, "weight": -1}},
        {"spec": {"reclaimable": False, "weight": -1}},
    ),
    "a hierarchy gets its root": (
        {"metadata": {"annotations": placed("rootless/a", "2/3")}},
        {"metadata": {"annotations": placed("root/rootless/a", "1/2/3")}},
    ),
    "a hierarchy keeps its root": (
        {"metadata": {"annotations": placed("root/a", "1/3")}},
        {"metadata": {"annotations": placed("root/a", "1/3")}},
    ),
}

ADMITTED = {
    "a plain queue": make_queue("q"),
    "deserved without capability": make_queue("q", **guaranteed(100)),
    "a fraction of a CPU": make_queue("q", capability=cpu("500m")),
    "a child that takes what is left": make_queue("q", parent="lab", deserved=cpu(5), guarantee={"resource": cpu(1)}),
    "a child with its ancestor's capability": make_queue("q", parent="team", capability=cpu(10)),
    "a child with a capability that no ancestor lists": make_queue("q", parent="lab", capability={"memory": "1Ti"}),
    "a child of a queue without pods": make_queue("q", parent="idle"),
    "a child that is resized in place": make_queue("team", parent="lab", **guaranteed(4)),
    "an update of a Closing queue": make_queue("idle", {"state": "Closing"}, weight=5),
    "another weight for root": make_queue("root", weight=2),
    "a sibling in the hierarchy": make_queue("q", annotations=placed("root/eng/devops", "1/2/0.5")),
    "a queue that moves down in the hierarchy": make_queue("drf", annotations=placed("root/eng/dev/a", "1/2/3/4")),
}

REFUSED = {
    "a negative amount": (make_queue("q", capability=cpu(-1)), "spec.capability[cpu]", "greater than or equal to 0"),
    "half a GPU": (
        make_queue("q", deserved={"nvidia.com/gpu": "0.5"}),
        "spec.deserved[nvidia.com/gpu]",
        "must be an integer",
    ),
    "an absurd amount": (make_queue("q", capability=cpu("1e999999")), "spec.capability[cpu]", "exponent"),
    "a guarantee without deserved": (
        make_queue("q", guarantee={"resource": cpu(1)}),
        "spec.deserved[cpu]",
        "must be >= guarantee",
    ),
    "a guarantee above deserved": (
        make_queue("q", deserved=cpu("999m"), guarantee={"resource": cpu(1)}),
        "spec.deserved[cpu]",
        "must be >= guarantee",
    ),
    "deserved above capability": (
        make_queue("q", deserved=cpu(2), capability=cpu(1)),
        "spec.deserved[cpu]",
        "must be <= capability",
    ),
    "too few weights": (make_queue("q", annotations=placed("root/a", "1")), PATH, "must have the same length"),
    "no weights": (make_queue("q", annotations={HIERARCHY: "a"}), WEIGHTS, "is invalid number"),
    "a weight that is not a number": (
        make_queue("q", annotations=placed("root/a", "1/nan")),
        WEIGHTS,
        "invalid number",
    ),
    "a weight of zero": (make_queue("q", annotations=placed("root/a", "1/0")), WEIGHTS, "must be larger than 0"),
    "a path above another queue": (
        make_queue("q", annotations=placed("root/eng", "1/2")),
        PATH,
        "is not allowed to be in the sub path of",
    ),
    "a path below another queue": (make_queue("q", annotations=placed("root/eng/dev/a", "1/2/3/4")), PATH, "sub path"),
    "its own parent": (make_queue("q", parent="q"), "spec.parent", "cannot use itself as parent"),
    "a missing parent": (make_queue("q", parent="x"), "spec.parent", "failed to get parent queue"),
    "a parent with pods": (make_queue("q", parent="busy"), "spec.parent", "cannot be the parent queue of queue q"),
    "too deep": (make_queue("q", parent="intern"), "spec.parent", "exceeds the maximum allowed depth of 3"),
    "a parent for root": (make_queue("root", parent="lab"), "spec.parent", "cannot have a parent"),
    "resources for root": (
        make_queue("root", capability=cpu(1)),
        "spec.capability",
        "root queue's resource attributes",
    ),
    "a capability above a grandparent's": (
        make_queue("q", parent="team", capability=cpu(11)),
        "spec.capability[cpu]",
        "exceeds its ancestor's capability, 10 in queue lab",
    ),
    "a capability below a child's": (
        make_queue("team", parent="lab", capability=cpu(5), **guaranteed(3)),
        "spec.capability[cpu]",
        "is smaller than its descendants' max capability, 6 in queue intern",
    ),
    "more guarantee than is left": (
        make_queue("q", parent="lab", **guaranteed(2)),
        "spec.guarantee.resource[cpu]",
        "sum of children's guarantee (5) exceeds parent's guarantee limit (4)",
    ),
    "deserved that the parent does not list": (
        make_queue("q", parent="lab", deserved={"memory": "1Gi"}),
        "spec.deserved[memory]",
        "sum of children's deserved (1Gi) exceeds parent's deserved limit (0)",
    ),
    "a parent that shrinks below its children": (
        make_queue("lab", capability=cpu(10), deserved=cpu(8), guarantee={"resource": cpu(2)}),
        "spec.guarantee.resource[cpu]",
        "exceeds parent's guarantee limit",
    ),
}

DELETIONS = {
    "an idle leaf goes": ("idle", True, []),
    "a queue with pods goes unless the check is on": ("busy", False, []),
    "with the check on it stays": ("busy", True, [("status.allocated[pods]", "because it has allocated Pods")]),
    "root stays": ("root", False, [("metadata.name", "queue can not be deleted")]),
    "default stays": ("default", False, [("metadata.name", "queue can not be deleted")]),
    "a parent stays": ("lab", False, [("metadata.name", "can not be deleted because it has 1 child queues: team")]),
}


@pytest.mark.parametrize(("raw", "want"), DEFAULTS.values(), ids=list(DEFAULTS))
def test_defaults(raw, want):
    assert default_queue(raw).items() >= want.items()


@pytest.mark.parametrize("queue", ADMITTED.values(), ids=list(ADMITTED))
def test_admitted(queue):
    assert faults(queue) == []


@pytest.mark.parametrize(("queue", "field", "fragment"), REFUSED.values(), ids=list(REFUSED))
def test_refused(queue, field, fragment):
    assert_findings(faults(queue), [(field, fragment)])


@pytest.mark.parametrize(("name", "check", "want"), DELETIONS.values(), ids=list(DELETIONS))
def test_deletion(name, check, want):
    queue = next((queue for queue in STORED if queue.metadata.name == name), make_queue(name))
    assert_findings(validate_queue_deletion(queue, STORED, QueuePolicy(keep_while_allocated=check)).faults, want)


def test_root_may_be_resized_without_protection():
    assert faults(make_queue("root", capability=cpu(1)), policy=QueuePolicy(protect_root=False)) == []


def test_a_move_under_a_descendant_is_a_cycle():
    stored = [make_queue("a"), make_queue("b", parent="a")]
    assert_findings(faults(make_queue("a", parent="b"), stored), [("spec.parent", "cycle: a under b under a")])


def test_a_move_takes_the_whole_branch_deeper():
    stored = [make_queue("a"), make_queue("b", parent="a"), make_queue("c"), make_queue("d", parent="c")]
    assert_findings(faults(make_queue("a", parent="d"), stored), [("spec.parent", "would have 4 levels")])


def test_a_fault_that_was_stored_does_not_keep_the_controller_from_setting_the_parent():
    assert faults(make_queue("q", parent="root", capability=cpu(-1)), [make_queue("q", capability=cpu(-1))]) == []


NAMES = st.sampled_from("abcdef")
PARENTS = NAMES | st.just("root")


@given(st.lists(st.tuples(NAMES, PARENTS), max_size=40))
def test_admitted_moves_always_leave_a_shallow_tree(moves):
    stored = {name: make_queue(name) for name in "abcd"}
    for name, parent in moves:
        if not faults(queue := make_queue(name, parent=parent), list(stored.values())):
            stored[name] = queue
    for name in stored:
        for _ in range(POLICY.max_depth):
            name = "root" if name == "root" else stored[name].parent
        assert name == "root"


@given(st.dictionaries(NAMES, PARENTS), PARENTS)
def test_a_new_queue_is_admitted_only_under_a_sound_line_whatever_is_stored(parents, parent):
    stored = [make_queue(name, parent=above, capability=cpu(1)) for name, above in parents.items()]
    admitted = not faults(make_queue("new", parent=parent, capability=cpu(1)), stored)
    for _ in range(POLICY.max_depth - 1):
        parent = parents.get(parent, parent)
    assert admitted == (parent == "root")
