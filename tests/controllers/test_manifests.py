"""The pods and the PodGroup that a job asks for."""

import copy

import pytest

from pumice.api import keys
from pumice_controllers.job.census import Pods
from pumice_controllers.job.group import group_manifest, group_spec, retired_slots
from pumice_controllers.job.ledger import Ledger, Slot
from pumice_controllers.job.pods import pod_manifest
from pumice_controllers.job.views import job_pod
from pumice_controllers.job.volumes import claim_names
from tests.controllers.builders import make_job, task


def test_a_pod_is_its_template_plus_what_ties_it_to_the_job():
    fields = {"topologyPolicy": "restricted", "partitionPolicy": {"totalPartitions": 2, "partitionSize": 2}}
    job = make_job(
        task("w", 4, fields, labels={"app": "x", keys.JOB_NAME: "forged"}, fieldOfTomorrow={"kept": [1]}),
        labels={keys.PREEMPTABLE: "true", "team": "a"},
        annotations={keys.JDB_MIN_AVAILABLE: "1", keys.JDB_MAX_UNAVAILABLE: "2", "note": "b"},
        priorityClassName="high",
        status={"version": 3, "retryCount": 1},
    )
    untouched = copy.deepcopy(job.spec)
    pod = pod_manifest(job, Slot("w", 3), "group")
    both = {keys.JOB_NAME: "j", keys.TASK_SPEC: "w", keys.TASK_INDEX: "3", keys.QUEUE_NAME: "default"}
    assert pod["metadata"]["name"] == "j-w-3"
    assert pod["metadata"]["labels"] == both | {
        "app": "x",
        keys.JOB_NAMESPACE: "default",
        keys.PARTITION_ID: "1",
        keys.PREEMPTABLE: "true",
    }
    assert pod["metadata"]["annotations"] == both | {
        keys.GROUP_NAME: "group",
        keys.JOB_VERSION: "3",
        keys.JOB_RETRY_COUNT: "1",
        keys.TEMPLATE_UID: "j-w",
        keys.NUMA_TOPOLOGY_POLICY: "restricted",
        keys.JDB_MIN_AVAILABLE: "1",
    }
    wanted = {"schedulerName": "volcano", "priorityClassName": "high", "fieldOfTomorrow": {"kept": [1]}}
    assert wanted.items() <= pod["spec"].items()
    assert job.spec == untouched


def test_the_template_has_the_last_word_on_scheduler_priority_and_index():
    own = [{"name": "VOLCANO_TASK_INDEX", "value": "mine"}]
    containers = {"containers": [{"env": own}], "initContainers": [{"env": [{"name": "A"}]}]}
    job = make_job(task("w", 1, schedulerName="other", priorityClassName="low", **containers), priorityClassName="high")
    spec = pod_manifest(job, Slot("w", 0), "group")["spec"]
    assert (spec["schedulerName"], spec["priorityClassName"], spec["containers"][0]["env"]) == ("other", "low", own)
    assert spec["initContainers"][0]["env"] == [{"name": "VOLCANO_TASK_INDEX", "value": "0"}, {"name": "A"}]


def test_a_claim_is_one_volume_with_a_mount_for_each_path():
    volumes = [{"mountPath": path, "volumeClaimName": "data"} for path in ("/a", "/b")]
    name = "a.job-" + "x" * 50
    job = make_job(
        task("w", 1, initContainers=[{}]), name=name, volumes=[*volumes, {"mountPath": "/c", "volumeClaim": {}}]
    )
    pod_manifest(job, Slot("w", 0), "group")
    spec = pod_manifest(job, Slot("w", 0), "group")["spec"]
    data, own = (volume["name"] for volume in spec["volumes"])
    mounts = {mount["mountPath"]: mount["name"] for mount in spec["containers"][0]["volumeMounts"]}
    assert (mounts, len(spec["containers"][0]["volumeMounts"])) == ({"/a": data, "/b": data, "/c": own}, 3)
    assert (len(own), "." in own, "volumeMounts" in spec["initContainers"][0]) == (63, False, False)
    assert claim_names(job)[2].startswith(f"{name}-pvc-")


def test_a_pods_exit_code_is_the_first_that_is_not_zero_and_its_node_does_not_matter():
    def ended(code):
        return {"restartCount": 1, "state": {"terminated": {"exitCode": code}}}

    job = make_job()
    raw = pod_manifest(job, Slot("w", 1), "group")
    raw["metadata"] |= {"uid": "p", "creationTimestamp": "2030-01-01T00:00:00Z"}
    unbound = job_pod(raw, job.owner_reference())
    raw["spec"]["nodeName"], raw["status"] = "n0", {"phase": "Pending", "conditions": [{"type": "PodScheduled"}]}
    assert job_pod(raw, job.owner_reference()) == unbound
    raw["status"] = {
        "phase": "Failed",
        "containerStatuses": [ended(0), ended(5)],
        "initContainerStatuses": [ended(143)],
    }
    pod = job_pod(raw, job.owner_reference())
    assert (pod.slot, pod.exit_code, pod.restarts, pod.finished) == (Slot("w", 1), 5, 3, True)


def gang(size, minimum=None, priorities=None, retired=()):
    """The tasks are 3 pods of 1 CPU, then 2 pods of 10 CPUs in the class `high`."""
    fields = {"minAvailable": minimum}
    job = make_job(task("a", 3, fields), task("b", 2, fields, cpu=10, priorityClassName="high"), minAvailable=size)
    return group_spec(job, priorities or {}, [Slot(name, 0) for name in retired])


GANGS = {
    "the whole job": (gang(0), (5, "23")),
    "a gang below the task minimums takes tasks in order": (gang(4), (4, "13")),
    "and higher priorities first": (gang(3, priorities={"high": 9}), (3, "21")),
    "otherwise each task's minimum comes first": (gang(3, minimum=1), (3, "12")),
    "and the rest goes by priority": (gang(3, minimum=1, priorities={"high": 9}), (3, "21")),
    "a retired pod is not waited for": (gang(0, retired=["b"]), (4, "13")),
    "the gang can shrink to nothing": (gang(1, retired=["a", "b"]), (0, None)),
}


@pytest.mark.parametrize(("spec", "want"), GANGS.values(), ids=list(GANGS))
def test_the_size_of_the_gang(spec, want):
    assert (spec.min_member, spec.min_resources.get("cpu")) == want


def test_failed_pods_and_deleted_successes_are_retired():
    here, gone, failed = (Slot("w", index) for index in range(3))
    ledger = Ledger(succeeded=frozenset({here, gone}), failed=frozenset({failed}))
    assert retired_slots(ledger, Pods({here: None, failed: None})) == {gone, failed}


def test_a_group_has_the_jobs_settings_and_counts_limits_as_requests():
    partitions = {"totalPartitions": 2, "partitionSize": 2, "minPartitions": 1, "networkTopology": {"mode": "soft"}}
    limits_only = [{"resources": {"limits": {"nvidia.com/gpu": 2}}}]
    job = make_job(
        task("w", 4, {"partitionPolicy": partitions}, containers=limits_only),
        labels={"team": "a"},
        queue="q",
        priorityClassName="high",
        networkTopology={"highestTierAllowed": 0},
    )
    group = group_manifest(job, group_spec(job, {}), version=2)
    assert (group["metadata"]["name"], group["metadata"]["labels"]) == ("j-uid", {"team": "a"})
    assert group["spec"] == {
        "minMember": 2,
        "minTaskMember": {"w": 2},
        "minResources": {"pods": "2", "count/pods": "2", "nvidia.com/gpu": "4", "requests.nvidia.com/gpu": "4"},
        "queue": "q",
        "priorityClassName": "high",
        "networkTopology": {"highestTierAllowed": 0},
        "subGroupPolicy": [
            {
                "name": "w",
                "labelSelector": {"matchLabels": {keys.TASK_SPEC: "w"}},
                "matchLabelKeys": [keys.PARTITION_ID],
                "subGroupSize": 2,
                "minSubGroups": 1,
                "networkTopology": {"mode": "soft"},
            }
        ],
    }


def test_a_partition_that_has_lost_pods_for_good_needs_only_the_rest():
    job = make_job(task("w", 15, {"partitionPolicy": {"totalPartitions": 5, "partitionSize": 3, "minPartitions": 5}}))
    policies = group_spec(job, {}, {Slot("w", index) for index in (0, 3, 4, 6, 7, 8, 9)}).sub_group_policy

    def size_of(partition):
        labels = {keys.TASK_SPEC: "w", keys.PARTITION_ID: str(partition)}
        return next(policy.sub_group_size for policy in policies if policy.label_selector.matches(labels))

    assert [size_of(partition) for partition in (0, 1, 3, 4)] == [2, 1, 2, 3]
    assert [(policy.name, policy.min_sub_groups) for policy in policies] == [("w.1-left", 0), ("w.2-left", 0), ("w", 1)]
