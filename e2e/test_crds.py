"""The CRDs on a real API server, with no webhook: what the schemas alone do."""

from pathlib import Path

import pytest

from e2e.support import eventually, job, manifest, pod_group, queue, task
from pumice.api import kinds
from pumice.api.crd import DEFINITIONS
from pumice.kube.errors import Invalid

CRDS = Path(__file__).parents[1] / "crds"
WORKER = task("w", 1)
NOT_NEGATIVE = "should be greater than or equal to 0"
NOT_EMPTY = "should be at least 1 chars long"


def hypernode(**selector):
    return manifest(kinds.HYPER_NODE, "h", spec={"tier": 1, "members": [{"type": "Node", "selector": selector}]})


REFUSALS = [
    (job("j", WORKER, minAvailable=-1), "spec.minAvailable", NOT_NEGATIVE),
    (job("j", WORKER, maxRetry=-1), "spec.maxRetry", NOT_NEGATIVE),
    (job("j", WORKER, ttlSecondsAfterFinished=-1), "spec.ttlSecondsAfterFinished", NOT_NEGATIVE),
    (job("j", task("w", -1)), "spec.tasks[0].replicas", NOT_NEGATIVE),
    (job("j", task("w", 1, {"minAvailable": -1})), "spec.tasks[0].minAvailable", NOT_NEGATIVE),
    (job("j", task("w", "2")), "spec.tasks[0].replicas", "must be of type integer"),
    (job("j", task("Worker_1", 1)), "spec.tasks[0].name", "should match"),
    (job("j", task("w", 1, labels={"version": 1})), "template.metadata.labels", "must be of type string"),
    (job("j", WORKER, volumes=[{"mountPath": ""}]), "spec.volumes[0].mountPath", NOT_EMPTY),
    (queue("q", -1), "spec.weight", "should be greater than or equal to 1"),
    (queue("q", capability={"memory": "1GB"}), "spec.capability.memory", "should match"),
    (hypernode(exactMatch={"name": ""}), "spec.members[0].selector.exactMatch.name", NOT_EMPTY),
    (hypernode(exactMatch={"name": "Node_1"}), "spec.members[0].selector.exactMatch.name", "should match"),
    (hypernode(regexMatch={"pattern": ""}), "spec.members[0].selector.regexMatch.pattern", NOT_EMPTY),
    (hypernode(), "spec.members[0].selector", "must be specified"),
    (hypernode(exactMatch={"name": "a"}, labelMatch={}), "spec.members[0].selector", "only one of"),
    (manifest(kinds.COMMAND, "c", action="AbortJob", target={"name": "j"}), "target.uid", "Required value"),
]


async def refusal(cluster, body):
    with pytest.raises(Invalid) as error:
        await cluster.create(body)
    return error.value.message


async def test_a_plain_kubectl_apply_installs_them(fresh_cluster):
    deleted = await fresh_cluster.kubectl("delete", "-f", CRDS)
    assert deleted.returncode == 0, deleted.stderr
    for outcome in ("created", "unchanged"):
        applied = await fresh_cluster.kubectl("apply", "-f", CRDS)
        assert applied.stderr == ""
        assert [line.split()[-1] for line in applied.stdout.splitlines()] == [outcome] * len(kinds.CUSTOM_KINDS)


async def test_kubectl_explains_the_fields(cluster):
    async def explained(path):
        return " ".join((await cluster.kubectl("explain", path)).stdout.split())

    assert "share of the gang" in await eventually(lambda: explained("vcjob.spec.tasks.minAvailable"))
    assert "never cuts a Job" in await eventually(lambda: explained("hj.spec.replicatedJobs.splitPolicy"))


async def test_kubectl_get_has_the_short_names_and_columns(cluster):
    await cluster.create(job("j", WORKER), pod_group("g", 3), queue("q", parent="root"))
    status = {"state": {"phase": "Running"}, "minAvailable": 1, "running": 1}
    await cluster.patch(kinds.JOB, "j", {"status": status}, subresource="status")

    async def table(*arguments):
        return [line.split() for line in (await cluster.kubectl("get", *arguments)).stdout.splitlines()]

    header, row = await table("vj", "-o", "wide")
    assert header == ["NAME", "STATUS", "MINAVAILABLE", "RUNNINGS", "AGE", "QUEUE"]
    assert [*row[:4], row[5]] == ["j", "Running", "1", "1", "default"]
    assert (await table("pg"))[0] == ["NAME", "STATUS", "MINMEMBER", "RUNNINGS", "AGE"]
    assert await table("q") == [["NAME", "PARENT"], ["q", "root"]]

    await cluster.create(manifest(kinds.MEMBER_CLUSTER, "b", spec={"secretName": "b"}))
    status = {"conditions": [{"type": "Ready", "status": "False", "reason": "Unreachable"}], "nodes": 2, "jobs": 1}
    await cluster.patch(kinds.MEMBER_CLUSTER, "b", {"status": status}, subresource="status")
    assert (await table("memberclusters"))[1][:5] == ["b", "False", "Unreachable", "2", "1"]


async def test_the_schemas_refuse_in_the_api_servers_own_words(cluster):
    for body, path, words in REFUSALS:
        message = await refusal(cluster, body)
        assert path in message
        assert words in message


async def test_the_webhook_does_not_answer_before_the_schema(cluster):
    await cluster.admission.start()
    for body, path, words in REFUSALS:
        message = await refusal(cluster, body)
        assert path in message
        assert words in message


async def test_a_pod_template_is_stored_untouched(cluster):
    worker = task("w", 1, labels={"a": "b"}, annotations={"c": "d"}, fromALaterKubernetes={"nested": [1.5]})
    worker["template"]["metadata"]["name"] = "ignored"
    stored = await cluster.create(job("j", worker))
    assert stored["spec"]["tasks"][0]["template"] == worker["template"]


async def test_a_group_brings_its_status_and_gets_the_default_queue(cluster):
    stored = await cluster.create(manifest(kinds.POD_GROUP, "g", spec={}, status={"phase": "Pending"}))
    assert (stored["spec"], stored["status"]) == ({"queue": "default"}, {"phase": "Pending"})


async def test_each_kind_is_stored_with_the_defaults_that_its_model_assumes(cluster):
    spec = {"tasks": [WORKER], "networkTopology": {}}
    fields = {
        kinds.JOB: {"spec": spec},
        kinds.VOLCANO_JOB: {"spec": spec},
        kinds.JOB_TEMPLATE: {"spec": spec},
        kinds.CRON_JOB: {"spec": {"schedule": "@daily", "jobTemplate": {"spec": spec}}},
        kinds.JOB_FLOW: {"spec": {"flows": [{"name": "a", "patch": {"jobSpec": spec}}]}},
        kinds.POD_GROUP: {"spec": {"subGroupPolicy": [{"name": "a"}]}},
        kinds.QUEUE: {"spec": {}},
        kinds.COMMAND: {"action": "AbortJob"},
        kinds.HYPER_NODE: {"spec": hypernode(labelMatch={})["spec"]},
        kinds.NUMATOPOLOGY: {"spec": {"cpuDetail": {"0": {"numa": 1}}}},
        kinds.COLOCATION_CONFIGURATION: {"spec": {"memoryQos": {}}},
        kinds.NODE_SHARD: {"spec": {"nodesDesired": ["n0"]}},
        kinds.HYPER_JOB: {"spec": {"replicatedJobs": [{"name": "a", "templateSpec": spec}]}},
        kinds.MEMBER_CLUSTER: {"spec": {"secretName": "b"}},
    }
    for definition in DEFINITIONS:
        sent = manifest(definition.kind, "sample", **fields[definition.kind])
        stored = await cluster.create(sent)
        assert definition.model.model_validate(stored | {"metadata": {}}) == definition.model.model_validate(
            sent | {"metadata": {}}
        )
