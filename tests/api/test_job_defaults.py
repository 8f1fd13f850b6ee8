import copy

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pumice.api.job_defaults import with_defaults

TASKS = {
    "a task is named after its position": ({}, {"name": "default1"}),
    "a given name stays": ({"name": "worker"}, {"name": "worker"}),
    "the minimum is all replicas": ({"replicas": 4}, {"minAvailable": 4}),
    "an explicit minimum of zero stays": ({"replicas": 4, "minAvailable": 0}, {"minAvailable": 0}),
    "minPartitions sets the minimum": (
        {"replicas": 8, "partitionPolicy": {"minPartitions": 3, "partitionSize": 2}},
        {"minAvailable": 6},
    ),
    "partitions without a minimum do not": (
        {"replicas": 8, "partitionPolicy": {"minPartitions": 0, "partitionSize": 2}},
        {"minAvailable": 8},
    ),
    "zero retries become three": ({"maxRetry": 0}, {"maxRetry": 3}),
    "the host's network gets cluster DNS": (
        {"template": {"spec": {"hostNetwork": True}, "future": 1}},
        {"template": {"spec": {"hostNetwork": True, "dnsPolicy": "ClusterFirstWithHostNet"}, "future": 1}},
    ),
    "a given DNS policy stays": (
        {"template": {"spec": {"hostNetwork": True, "dnsPolicy": "Default"}}},
        {"template": {"spec": {"hostNetwork": True, "dnsPolicy": "Default"}}},
    ),
}

JOBS = {
    "queue, scheduler and retries": ({"maxRetry": 0}, {"queue": "default", "schedulerName": "ours", "maxRetry": 3}),
    "the gang is the sum of the tasks' minimums": (
        {"minAvailable": 0, "tasks": [{"replicas": 2}, {"replicas": 5, "minAvailable": 1}]},
        {"minAvailable": 3},
    ),
    "a given gang stays": ({"minAvailable": 1, "tasks": [{"replicas": 2}]}, {"minAvailable": 1}),
    "a negative gang is left for the schema": ({"minAvailable": -1, "tasks": [{"replicas": 2}]}, {"minAvailable": -1}),
    "a framework brings svc": ({"plugins": {"ray": []}}, {"plugins": {"ray": [], "svc": []}}),
    "mpi brings ssh too, and arguments stay": (
        {"plugins": {"mpi": [], "svc": ["--x"]}},
        {"plugins": {"mpi": [], "svc": ["--x"], "ssh": []}},
    ),
    "env brings nothing": ({"plugins": {"env": []}}, {"plugins": {"env": []}}),
}


@pytest.mark.parametrize(("task", "want"), TASKS.values(), ids=list(TASKS))
def test_task_defaults(task, want):
    assert with_defaults({"tasks": [{}, task]})["tasks"][1].items() >= want.items()


@pytest.mark.parametrize(("spec", "want"), JOBS.values(), ids=list(JOBS))
def test_job_defaults(spec, want):
    assert with_defaults(spec, "ours").items() >= want.items()


FIELDS = st.sampled_from(
    ["tasks", "plugins", "mpi", "replicas", "minAvailable", "maxRetry", "template", "spec", "hostNetwork", "name"]
)
ANYTHING = st.recursive(
    st.none() | st.booleans() | st.integers(-2, 5) | st.sampled_from(["", "3"]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(FIELDS, inner),
    max_leaves=12,
)
SPECS = st.builds(
    lambda rest, tasks: {"tasks": tasks, **rest},
    st.dictionaries(FIELDS, ANYTHING, max_size=3),
    st.lists(st.dictionaries(FIELDS, ANYTHING, max_size=4), max_size=3),
)


@given(SPECS)
def test_defaulting_takes_any_shape_changes_no_input_and_settles_at_once(spec):
    original = copy.deepcopy(spec)
    defaulted = with_defaults(spec)
    assert spec == original
    assert with_defaults(defaulted) == defaulted
