import pytest

from pumice.api import dispatch
from pumice.api.dispatch import Placement, WishError, Wishes
from pumice.api.meta import ObjectMeta
from pumice.api.selector_text import parse_selector
from pumice_controllers.dispatcher.references import references
from pumice_controllers.job.views import JobView
from pumice_sandbox.builders import job, task

MARKED = {dispatch.DISPATCH: "true"}
HERE = Placement(job_uid="u", member="a", in_place=True).encode()
COPY = {dispatch.HUB_UID: "x"}

RUNS = {
    "an ordinary job": ({}, {}, True),
    "a marked job": (MARKED, {}, False),
    "one that was placed on the hub": (MARKED | {dispatch.PLACEMENT: HERE}, {}, True),
    "one with another job's placement": (MARKED | {dispatch.PLACEMENT: HERE.replace('"u"', '"v"')}, {}, False),
    "one with a garbled placement": (MARKED | {dispatch.PLACEMENT: "{"}, {}, False),
    "a held copy": ({dispatch.HELD: "true"}, COPY, False),
    "a copy is not dispatched again": (MARKED, COPY, True),
}


@pytest.mark.parametrize(("annotations", "labels", "want"), RUNS.values(), ids=list(RUNS))
def test_which_jobs_a_cluster_runs(annotations, labels, want):
    assert dispatch.runs_here(ObjectMeta(uid="u", annotations=annotations, labels=labels)) is want


@pytest.mark.parametrize(
    ("text", "want"),
    [
        *((text, True) for text in ("zone=eu", "zone == eu, !spot", "zone in (us, eu)", "gpu", "tier!=a")),
        *((text, False) for text in ("zone=us", "zone notin (eu)", "!gpu", "gpu,spot", "zone=")),
    ],
)
def test_selectors(text, want):
    assert parse_selector(text).matches({"zone": "eu", "gpu": "yes"}) is want


@pytest.mark.parametrize(
    ("name", "text"),
    [
        *((dispatch.CLUSTER_SELECTOR, text) for text in ("a b", "a,", "a in (b", "=b", "a," * 3000 + "a")),
        (dispatch.CLUSTERS, ","),
        (dispatch.AGAIN_AFTER, "-1s"),
        (dispatch.GROUP_MINIMUM, "2"),
        (dispatch.GROUP_MAX_CLUSTERS, "x"),
    ],
    ids=lambda value: value[-24:],
)
def test_a_bad_wish_names_its_annotation(name, text):
    with pytest.raises(WishError, match=name):
        Wishes.of({name: text})


def test_every_way_to_name_a_config_map_or_a_secret():
    container = {
        "envFrom": [{"configMapRef": {"name": "c1"}}, {"secretRef": {"name": "s1", "optional": True}}, "junk"],
        "env": [{"valueFrom": {"configMapKeyRef": {"name": "c2"}}}, {"valueFrom": {"secretKeyRef": {"name": "s2"}}}],
    }
    sources = [{"configMap": {"name": "c3"}}, {"secret": {"name": "s3"}}, {"configMap": {"name": "kube-root-ca.crt"}}]
    volumes = [
        {"name": "v", "projected": {"sources": sources}},
        {"configMap": {"name": "c4"}},
        {"secret": {"secretName": "s4"}},
        {"csi": {"nodePublishSecretRef": {"name": "s5", "namespace": "other"}}},
        {"secret": {"secretName": "../other/secrets/x"}},
        {"secret": {"secretName": "j-ssh"}},
        {"configMap": 7},
    ]
    worker = task("w", 1, initContainers=[container], volumes=volumes, imagePullSecrets=[{"name": "s6"}])
    found = references(JobView.of(job("j", worker, plugins={"ssh": []})))
    assert sorted(f"{each.kind.kind[0]}{each.name[1:]}{'?' * each.optional}" for each in found) == [
        *("C1", "C2", "C3", "C4"),
        *("S1?", "S2", "S3", "S4", "S5", "S6?"),
    ]
