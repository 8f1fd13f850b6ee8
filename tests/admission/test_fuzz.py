"""Whatever is sent gets a value or a reason. An exception here would be a refusal with code 500."""

import copy
from contextlib import suppress
from types import SimpleNamespace

import orjson
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from pumice.api import dispatch, keys
from pumice.api.colocation_batch import CONVERTED_TO, BatchNames
from pumice.api.documents import DocumentError
from pumice_admission.hooks import HOOKS
from pumice_admission.review import BadReview, parse_review
from pumice_admission.rules.likeness import checked_part
from pumice_admission.rules.resource_groups import parse_configuration
from pumice_admission.rules.trial import Report, read_refusal
from pumice_admission.rules.verdict import Finding
from pumice_sandbox.builders import job, pod, pod_group, queue, task
from tests.admission.helpers import patched, respond

OFFLINE = {keys.QOS_LEVEL: "BE"}
CONTAINER = {
    "name": "head",
    "image": "a",
    "args": ["b"],
    "env": [{"name": "A", "value": "c"}],
    "volumeMounts": [{"name": "j-ssh", "mountPath": "/a"}],
    "resources": {"requests": {"cpu": 1}, "limits": {"cpu": 2}},
}
POD_FIELDS = {
    "containers": [CONTAINER],
    "initContainers": [{"restartPolicy": "Always", "resources": {"limits": {"cpu": 1}}}],
    "resources": {"limits": {"cpu": 4}},
    "overhead": {"cpu": 1},
    "priorityClassName": "high",
    "volumes": [{"name": "v", "emptyDir": {"sizeLimit": 1}}],
}
PARTITIONS = {"totalPartitions": 1, "partitionSize": 2, "minPartitions": 1, "networkTopology": {"mode": "soft"}}
WISHES = {dispatch.CLUSTER_SELECTOR: "a=b", dispatch.AGAIN_AFTER: "1s", keys.MAX_RUN_TIME: "1h"}
MARKS = {dispatch.DISPATCH: "true", dispatch.PLACEMENT: '{"attempt": 1}', CONVERTED_TO: "a.b/c,a.b/d"}
JOB = job(
    "j",
    task("master", 2, {"topologyPolicy": "restricted", "dependsOn": {"name": ["w"]}}, hostNetwork=True),
    task("w", 2, {"partitionPolicy": PARTITIONS}, labels={"a": "b"}, annotations=OFFLINE, **POD_FIELDS),
    annotations=WISHES | MARKS | OFFLINE | {keys.RUNNING_ESTIMATE: "1d"},
    plugins={"mpi": ["--port", "22"], "ray": ["--head=w"]},
    policies=[{"event": "PodFailed", "action": "RestartJob", "timeout": "1s"}, {"exitCode": 1}],
    volumes=[{"mountPath": "/a", "volumeClaim": {"accessModes": ["a"], "resources": {"requests": {"storage": 1}}}}],
    queue="default",
    minSuccess=1,
    runningEstimate="1h",
)
TREE = {keys.HIERARCHY: "a", keys.HIERARCHY_WEIGHTS: "1"}
LIMITS = {keys.MAX_PRIORITY: "1", keys.ALLOWED_NAMESPACES: "a", keys.MAX_RUNNING_JOBS: "1", keys.MAX_RUN_TIME: "1h"}
SHARES = {"capability": {"cpu": 1}, "deserved": {"cpu": 1}, "guarantee": {"resource": {"cpu": 1}}}
ASKS = {keys.JDB_MIN_AVAILABLE: "1", keys.QUEUE_ALLOCATION_GATE: "true", keys.GROUP_QUEUE_NAME: "q"}
STEP = {"name": "a", "dependsOn": {"targets": [], "probe": {"taskStatusList": [{"phase": "a"}], "httpGetList": [{}]}}}
ENTRY = {"name": "a", "replicas": 1, "clusterNames": ["c"], "splitPolicy": {"accelerators": 1}}
SELECTORS = [{"regexMatch": {"pattern": "a"}}, {"labelMatch": {"matchExpressions": [{"key": "a", "operator": "In"}]}}]
SOUND = {
    **dict.fromkeys(("jobs", "volcanojobs", "jobtemplates"), JOB),
    "queues": queue("q", parent="default", annotations=TREE | LIMITS, **SHARES)
    | {"status": {"allocated": {"pods": 1}}},
    "podgroups": pod_group("g", 1, minResources={"cpu": 1}, subGroupPolicy=[{"name": "a"}]),
    "pods": pod("p", annotations=ASKS | OFFLINE, schedulingGates=[{"name": "a"}], tolerations=[{}], **POD_FIELDS),
    "hyperjobs": {
        "metadata": {"name": "h", "annotations": WISHES},
        "spec": {"maxDomains": 1, "plugins": {"env": []}, "replicatedJobs": [ENTRY | {"templateSpec": JOB["spec"]}]},
    },
    "cronjobs": {"metadata": {"name": "c"}, "spec": {"schedule": "1 * * * *", "timeZone": "UTC", "jobTemplate": JOB}},
    "jobflows": {"metadata": {"name": "f"}, "spec": {"flows": [STEP | {"patch": {"jobSpec": JOB["spec"]}}]}},
    "commands": {
        "action": "CloseQueue",
        "target": {"apiVersion": "scheduling.volcano.sh/v1beta1", "kind": "Queue", "name": "q", "uid": "u"},
    },
    "hypernodes": {"spec": {"tier": 1, "members": [{"type": "Node", "selector": each} for each in SELECTORS]}},
}
TERM = {"matchExpressions": [{"key": "a", "operator": "In", "values": ["b"]}]}
GROUPS = {
    "resourceGroups": [
        {
            "resourceGroup": "g",
            "object": {"key": "annotation", "value": [f"{keys.QOS_LEVEL}: BE", {"a": "b"}]},
            "labels": {"a": "b"},
            "tolerations": [{"key": "a", "tolerationSeconds": 1}],
            "affinity": {
                "nodeAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": [{"weight": 1, "preference": TERM}]}
            },
        },
        {"object": {"key": "namespace", "value": ["default"]}, "affinity": "{podAffinity: {}}"},
    ]
}
SWITCHES = {
    "configuration": SimpleNamespace(current=parse_configuration(orjson.dumps(GROUPS)).groups),
    "batch_names": BatchNames(),
    "queue_gates": True,
}
REPORTS = [Report(), Report(why_unchecked="no right"), Report(mistyped=[Finding("template", "is odd")])]

ODD_NUMBERS = [-1, 0, 2**31, 2**63 - 1, -(2**63), 1.5, 1e308]
ODD_TEXTS = ["", "x", "1e99", "1e64", "9" * 5000, "\N{SUPERSCRIPT TWO}", "\u0661", "nan", "\0", "/", "x" * 300]
ODDITIES = [None, True, *ODD_NUMBERS, *ODD_TEXTS, [], [None], [[]], [{}], ["x"], {}, {"a": {}}, {"a": None}]
FIELDS = st.sampled_from(["metadata", "spec", "name", "tasks", "template", "containers", "annotations", "status", "a"])
JSON = st.recursive(
    st.sampled_from(ODDITIES) | st.text(max_size=8),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(FIELDS, inner, max_size=3),
    max_leaves=6,
)


def places(value):
    for step in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, step
        yield from places(value[step])


@st.composite
def damaged(draw, raw):
    """Up to two parts are replaced or gone."""
    raw = orjson.loads(orjson.dumps(raw))
    for _ in range(draw(st.integers(0, 2))):
        if all_places := list(places(raw)):
            holder, step = all_places[draw(st.integers(0, len(all_places) - 1))]
            if draw(st.integers(0, 4)):
                holder[step] = copy.deepcopy(draw(JSON))
            else:
                del holder[step]
    return raw


def check_review(path, operation, new, old, report):
    response = respond(path, operation, new, old, report=report, **SWITCHES)
    if not response["allowed"]:
        assert response["status"]["message"]
    elif "patch" in response:
        assert "patch" not in respond(path, operation, patched(new, response), old, **SWITCHES)


@pytest.mark.parametrize("hook", HOOKS.values(), ids=list(HOOKS))
@settings(max_examples=60)
@given(data=st.data())
def test_any_object_gets_a_reason_or_a_patch_that_settles(hook, data):
    objects = damaged(SOUND[hook.kind.plural]) | st.dictionaries(FIELDS, JSON, max_size=3)
    drawn = data.draw(st.tuples(st.sampled_from(hook.operations), objects, objects, st.sampled_from(REPORTS)))
    check_review(hook.path, *drawn)


def test_counts_whose_sum_or_product_fits_no_integer_are_left_to_the_schema():
    huge = 2**63 - 1
    partitioned = task("p", 1, {"partitionPolicy": {"minPartitions": huge, "partitionSize": huge}})
    assert respond("/jobs/mutate", "CREATE", job("j", *[task("w", huge)] * 3, partitioned))["allowed"]


REVIEW = {
    "apiVersion": "admission.k8s.io/v1",
    "kind": "AdmissionReview",
    "request": {"uid": "u", "operation": "CREATE", "userInfo": {"groups": ["a"]}, "object": {}, "options": {}},
}


@given(st.binary() | (JSON | damaged(REVIEW)).map(orjson.dumps))
def test_any_body_is_a_request_or_a_bad_review(body):
    with suppress(BadReview):
        assert parse_review(body).uid


YAML_PARTS = ["resourceGroups:", "\n", "- ", "  ", "object: ", "affinity: ", "&a ", "*a", "<<: ", ": ", ",", "---"]
YAML_PARTS += [*"[]{}'~\t\ufeff", "!!int ", "!!python/name:a ", ".nan", "0o7", "1e999"]
YAML = st.lists(st.sampled_from(YAML_PARTS)).map("".join).map(str.encode)


@given(YAML | damaged(GROUPS).map(orjson.dumps) | st.binary())
@example(b"a: &a [x, x]\n" + b"".join(b"%c: &%c [*%c, *%c]\n" % (n, n, n - 1, n - 1) for n in range(98, 123)))
@example(b"resourceGroups: " + b"[" * 100_000)
def test_any_file_gives_groups_that_can_be_applied_or_a_cause(content):
    try:
        file = SimpleNamespace(current=parse_configuration(content).groups)
    except ValueError as error:
        refusal = error
    else:
        assert respond("/pods/mutate", "CREATE", SOUND["pods"], configuration=file)["allowed"]
        return
    assert type(refusal) in (ValueError, DocumentError), "it is a library's error, not ours"


UNDECODABLE = 'PodTemplate in version "v1" cannot be handled as a PodTemplate: '
CAUSES = [
    "quantities must match the regular expression",
    "json: cannot unmarshal number into Go struct field Container.template.spec.containers.args of type string",
    'strict decoding error: unknown field "a\\x"',
]


@given(damaged(JOB["spec"]["tasks"][1]["template"]), st.sampled_from(CAUSES))
def test_any_template_can_be_tried(template, cause):
    before = copy.deepcopy(template)
    assert checked_part(template).keys() == template.keys()
    assert read_refusal(template, UNDECODABLE + cause, []) != Report()
    assert template == before


def test_plugins_that_every_entry_of_a_hyper_job_would_repeat_are_limited():
    entries = [{"name": f"e{number}"} for number in range(100)]
    raw = {"metadata": {"name": "h"}, "spec": {"replicatedJobs": entries, "plugins": {"svc": ["--a"] * 200}}}
    refusal = respond("/hyperjobs/validate", "CREATE", raw)["status"]["message"]
    assert refusal == "spec.plugins: a HyperJob may list at most 200 plugins and arguments, not 201"
