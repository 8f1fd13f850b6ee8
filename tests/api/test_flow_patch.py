import copy

import pytest

from pumice.api.flow_patch import patched_spec


def tasks(**container):
    return {"tasks": [{"name": "w", "template": {"spec": {"containers": [{"name": "main", **container}]}}}]}


CASES = {
    "no patch changes nothing": ({"queue": "q"}, {}, {"queue": "q"}),
    "a value is replaced": ({"queue": "q", "maxRetry": 1}, {"queue": "r"}, {"queue": "r", "maxRetry": 1}),
    "what the API server fills in does not count": (
        {"queue": "q", "maxRetry": 1},
        {"queue": "default", "maxRetry": 3},
        {"queue": "q", "maxRetry": 1},
    ),
    "tasks are matched by name, and new ones go last": (
        {"tasks": [{"name": "a", "replicas": 1}, {"name": "b", "replicas": 1, "maxRetry": 5}]},
        {"tasks": [{"name": "c"}, {"name": "b", "replicas": 4}]},
        {"tasks": [{"name": "a", "replicas": 1}, {"name": "b", "replicas": 4, "maxRetry": 5}, {"name": "c"}]},
    ),
    "variables are merged and arguments replaced": (
        tasks(image="i", args=["a", "b"], env=[{"name": "A", "value": "1"}]),
        tasks(args=["c"], env=[{"name": "B", "value": "2"}]),
        tasks(image="i", args=["c"], env=[{"name": "A", "value": "1"}, {"name": "B", "value": "2"}]),
    ),
    "a variable has a value or a source, not both": (
        tasks(env=[{"name": "A", "valueFrom": {"fieldRef": {}}}]),
        tasks(env=[{"name": "A", "value": "2"}]),
        tasks(env=[{"name": "A", "value": "2"}]),
    ),
    "a volume has one source": (
        {"volumes": [{"name": "v", "emptyDir": {}}]},
        {"volumes": [{"name": "v", "hostPath": {}}]},
        {"volumes": [{"name": "v", "hostPath": {}}]},
    ),
    "mounts are matched by path": (
        tasks(volumeMounts=[{"name": "v", "mountPath": "/a"}]),
        tasks(volumeMounts=[{"name": "v", "mountPath": "/b"}]),
        tasks(volumeMounts=[{"name": "v", "mountPath": "/a"}, {"name": "v", "mountPath": "/b"}]),
    ),
    "an empty list clears": (tasks(env=[{"name": "A"}]), tasks(env=[]), tasks(env=[])),
    "a null, as Go clients write them, changes nothing": (tasks(image="i"), tasks(image=None), tasks(image="i")),
}


@pytest.mark.parametrize(("template", "patch", "want"), CASES.values(), ids=list(CASES))
def test_patched_spec(template, patch, want):
    before = copy.deepcopy(template)
    assert patched_spec(template, patch) == want
    assert template == before
