"""How Deployments, schemas, reports and addresses are read."""

import pytest

from pumice.api.kinds import VALIDATING_WEBHOOKS
from pumice.api.objects import Key
from pumice_cli.doctor.checks.crds import dropped_fields
from pumice_cli.doctor.facts import Unknown
from pumice_cli.doctor.gathering.reader import Reader
from pumice_cli.doctor.gathering.readyz import parse_readyz
from pumice_cli.doctor.gathering.survey import home_namespace
from pumice_cli.doctor.webhooks import our_webhooks
from pumice_cli.doctor.workloads import MountedFile, Product, Workload
from tests.cli.doctor.clusters import NAMESPACE, workload

PROGRAMS = {
    "the dashboard": ({"image": "ml/pumice-scheduler:1", "command": ["pumice-dashboard"]}, {}, None),
    "by its command": ({"command": ["/usr/bin/pumice-admission"]}, {}, (Product.PUMICE, "admission")),
    "by its first argument": ({"args": ["pumice-controllers", "-v=4"]}, {}, (Product.PUMICE, "controllers")),
    "by its image": ({"image": "r.example:5000/a/vc-scheduler:v1@sha256:0"}, {}, (Product.VOLCANO, "scheduler")),
    "by its label": ({"image": "mirror"}, {"app": "volcano-controller"}, (Product.VOLCANO, "controllers")),
    "an argument that only mentions one": ({"command": ["echo"], "args": ["vc-scheduler"]}, {}, None),
}


@pytest.mark.parametrize(("container", "labels", "wanted"), PROGRAMS.values(), ids=list(PROGRAMS))
def test_recognising(container, labels, wanted):
    found = Workload.recognise({"metadata": {"labels": labels}, "spec": {"containers": [container]}})
    assert (found and (found.product, found.component)) == wanted


def test_flags():
    own_namespace = {"name": "NS", "valueFrom": {"fieldRef": {"fieldPath": "metadata.namespace"}}}
    words = ["--name=a", "--name", "b", "--on", "--names=c", "--in=$(NS)/$(UNSET)", "--last", "2>&1"]
    found = workload("vc-scheduler", *words, env=[own_namespace])
    assert found.flags("--name") == ["a", "b"]
    assert [found.flag(name) for name in ("--on", "--last", "--absent")] == ["true", "true", None]
    assert found.flag("--in") == f"{NAMESPACE}/$(UNSET)"


MOUNTS = {
    "a folder": ({"mountPath": "/etc/s"}, {}, "a.conf"),
    "one file": ({"mountPath": "/etc/s/a.conf", "subPath": "b.conf"}, {}, "b.conf"),
    "a renamed entry": ({"mountPath": "/etc"}, {"items": [{"key": "k", "path": "s/a.conf"}]}, "k"),
    "another folder": ({"mountPath": "/etc/s/a"}, {}, None),
}


@pytest.mark.parametrize(("mount", "source", "entry"), MOUNTS.values(), ids=list(MOUNTS))
def test_mounted_file(mount, source, entry):
    volumes = [{"name": "v", "configMap": {"name": "settings", **source}}]
    found = workload("pumice-scheduler", "--conf=/etc/s/a.conf", volumes=volumes, volumeMounts=[{"name": "v", **mount}])
    assert found.mounted_file("--conf", "configMap") == (entry and MountedFile(Key(NAMESPACE, "settings"), entry))
    assert found.mounted_file("--conf", "secret") is None


def test_the_namespace_in_which_pumice_runs_is_preferred():
    stopped, running = workload("pumice-scheduler", replicas=0), workload("pumice-scheduler", namespace="batch")
    assert home_namespace([workload("vc-scheduler", namespace="a"), stopped, running]) == "batch"
    assert home_namespace([running, workload("pumice-admission")]) == NAMESPACE


@pytest.mark.parametrize(
    ("name", "path", "is_ours"),
    [
        ("renamed", "/jobs/validate", True),
        ("volcano-admission-service-old", "/old", True),
        ("serving", "/model", False),
    ],
)
def test_another_projects_webhook_in_volcanos_domain_is_left_alone(name, path, is_ours):
    hook = {"name": "a.volcano.sh", "clientConfig": {"url": f"https://a{path}"}}
    assert any(our_webhooks(VALIDATING_WEBHOOKS, [{"metadata": {"name": name}, "webhooks": [hook]}])) is is_ours


def having(**properties):
    return {"properties": properties}


SCHEMAS = {
    "a missing field, not its children": (having(a=having(b={})), having(), ["a"]),
    "in a list": (having(a={"items": having(b={}, c={})}), having(a={"items": having(b={})}), ["a[].c"]),
    "in a map": (having(a={"additionalProperties": having(b={})}), having(a={"additionalProperties": {}}), ["a.*.b"]),
    "kept as unknown": (having(a=having(b={})), having(a={"x-kubernetes-preserve-unknown-fields": True}), []),
    "metadata is always kept at the top": (having(metadata={}, a=having(metadata={})), having(a={}), ["a.metadata"]),
}


@pytest.mark.parametrize(("ours", "live", "wanted"), SCHEMAS.values(), ids=list(SCHEMAS))
def test_dropped_fields(ours, live, wanted):
    assert list(dropped_fields(ours, live)) == wanted


@pytest.mark.parametrize(
    "body", [b"", b"ok", b"\xff", b"[]", b'{"ready": true}', b'{"ready": true, "program": "x", "version": "1"}']
)
def test_what_is_no_report(body):
    assert isinstance(parse_readyz(body), Unknown)


DIALS = {
    "both on this machine": ("127.0.0.1", None, "127.5.0.2", True),
    "a remote cluster's loopback is not ours": ("192.0.2.1", None, "127.0.0.1", False),
    "not even from one of its pods": ("192.0.2.1", "192.0.2.1", "127.0.0.1", False),
    "a tunnel to the API server leads to no pod": ("localhost", None, "192.0.2.9", False),
    "from inside the cluster": ("192.0.2.1", "192.0.2.1", "192.0.2.9", True),
    "from inside another cluster": ("192.0.2.1", "192.0.2.2", "192.0.2.9", False),
}


@pytest.mark.parametrize(("server", "own", "host", "wanted"), DIALS.values(), ids=list(DIALS))
def test_which_addresses_may_be_dialled(server, own, host, wanted):
    assert Reader(None, f"https://{server}:6443", 1, own).may_dial(host) is wanted
