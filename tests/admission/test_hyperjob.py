import pytest

from pumice.api import kinds
from pumice.api.dispatch import AGAIN_AFTER, CLUSTERS, DISPATCH
from pumice.api.keys import MAX_RUN_TIME
from pumice_sandbox.builders import manifest, task
from tests.admission.helpers import assert_findings, review
from tests.admission.test_queue_access import NAMESPACE, PRIORITY, Limited

PATH = "/hyperjobs/validate"
FIRST, SECOND = "spec.replicatedJobs[0]", "spec.replicatedJobs[1]"
GPU = "nvidia.com/gpu"
MARK_FAULTS = {DISPATCH: "always dispatched", CLUSTERS: "with clusterNames", AGAIN_AFTER: "not valid"}


def entry(name="a", template=None, **fields):
    return {"name": name, "templateSpec": {"tasks": [task("w", 2)], **(template or {})}, **fields}


def hyper_job(*entries, name="h", annotations=None, status=None, **spec):
    raw = manifest(kinds.HYPER_JOB, name, spec={"replicatedJobs": list(entries), **spec}, status=status or {})
    raw["metadata"]["annotations"] = annotations or {}
    return raw


def split(**policy):
    return entry(template={"tasks": [task("w", 2, gpu=4)]}, replicas=3, splitPolicy=policy)


NEW = {
    "a sound one": (hyper_job(entry(replicas=2), entry("b"), minAvailable=3, maxDomains=1), []),
    "its queue may come later": (hyper_job(entry(template={"queue": "later"})), []),
    "empty fields ask for nothing": (hyper_job(entry(splitPolicy={}), plugins={}, maxDomains=0), []),
    "no entries": (hyper_job(), [("spec.replicatedJobs", "at least one")]),
    "a name twice": (hyper_job(entry(), entry()), [(f"{SECOND}.name", "earlier entry")]),
    "a minimum above the number of jobs": (hyper_job(entry(), minAvailable=2), [("spec.minAvailable", "2 > 1")]),
    "plugins for every job": (hyper_job(entry(), plugins={"svc": [], "env": []}), []),
    "a plugin that no job knows, named where it was written": (
        hyper_job(entry(), entry("b", {"plugins": {"mine": []}}), plugins={"ours": []}),
        [("spec.plugins[ours]", "unable to find"), (f"{SECOND}.templateSpec.plugins[mine]", "unable to find")],
    ),
    "a static split is what replicas gives": (hyper_job(split(mode="static")), []),
    "with the accelerators of all its jobs": (hyper_job(split(accelerators=24, acceleratorType=GPU)), []),
    "or of one": (hyper_job(split(mode="static", accelerators=8)), []),
    "or with their type alone": (hyper_job(split(acceleratorType=GPU)), []),
    "a split into other parts": (
        hyper_job(split(mode="static", accelerators=4, acceleratorType=GPU)),
        [(f"{FIRST}.splitPolicy.accelerators", "8 in each Job and 24 in all")],
    ),
    "a split by what the jobs do not use": (
        hyper_job(split(acceleratorType="amd.com/gpu"), entry("b", splitPolicy={"accelerators": 2})),
        [(f"{FIRST}.splitPolicy", "no amd.com/gpu"), (f"{SECOND}.splitPolicy", "no accelerators")],
    ),
    "an automatic split": (hyper_job(split(mode="auto")), [(f"{FIRST}.splitPolicy.mode", "not supported")]),
    "too many jobs": (hyper_job(entry(replicas=2**31 - 1)), [("spec.replicatedJobs", "at most 1000 Jobs")]),
    "too many entries": (hyper_job(*map(entry, map(str, range(101)))), [("spec.replicatedJobs", "not 101")]),
    "too many clusters": (hyper_job(entry(clusterNames=["c" * 50] * 99)), [(f"{FIRST}.clusterNames", "4096")]),
    "marks that are meant for a job, or malformed": (
        hyper_job(entry(), annotations={DISPATCH: "false", CLUSTERS: "a", AGAIN_AFTER: "soon"}),
        [(f"metadata.annotations[{key}]", why) for key, why in MARK_FAULTS.items()],
    ),
    "clusters that maxDomains cannot cover": (
        hyper_job(entry(clusterNames=["x"]), entry("b", clusterNames=["y", "z"]), maxDomains=1),
        [("spec.maxDomains", "at least 2 clusters")],
    ),
    "clusters that overlap": (
        hyper_job(entry(clusterNames=["x", "y"]), entry("b", clusterNames=["y", "z"]), maxDomains=1),
        [],
    ),
    "a job's name too long": (hyper_job(entry(replicas=11), name="h" * 59), [(f"{FIRST}.name", "64 characters")]),
    "a pod's name too long": (
        hyper_job(entry(), name="h" * 58),
        [(f"{FIRST}.templateSpec.tasks[0].name", "66 characters")],
    ),
    "a faulty gang": (
        hyper_job(entry(), entry("b", {"minAvailable": 3})),
        [(f"{SECOND}.templateSpec.minAvailable", "total replicas")],
    ),
    "an annotation that every job would get": (
        hyper_job(entry(), entry("b"), annotations={MAX_RUN_TIME: "2 days"}),
        [(f"metadata.annotations[{MAX_RUN_TIME}]", "'2 days'")],
    ),
}


@pytest.mark.parametrize(("raw", "want"), NEW.values(), ids=list(NEW))
def test_a_new_hyperjob(raw, want):
    assert_findings(review(PATH, raw).faults, want)


def test_plugins_are_said_not_to_connect_the_jobs():
    def warnings(replicas):
        return review(PATH, hyper_job(entry(replicas=replicas), plugins={"svc": []})).warnings

    assert_findings(warnings(2), [("spec.plugins", "each of the 2 Jobs")])
    assert_findings(warnings(1), [])


def test_every_template_is_held_to_the_limits_of_its_queue():
    raw = hyper_job(entry(template={"queue": "q"}), entry("b", {"queue": "q", "priorityClassName": "high"}))
    want = [(f"{path}.templateSpec.queue", NAMESPACE) for path in (FIRST, SECOND)]
    assert_findings(
        review(PATH, raw, lookups=Limited()).faults, [*want, (f"{SECOND}.templateSpec.priorityClassName", PRIORITY)]
    )


def test_an_edit_answers_for_what_it_brings_wherever_its_entry_has_moved():
    low, high = (entry(template={"queue": "q", "priorityClassName": name}) for name in ("low", "high"))
    assert_findings(review(PATH, hyper_job(low | {"replicas": 2}), hyper_job(low), lookups=Limited()).faults, [])
    raised = review(PATH, hyper_job(entry("b"), high), hyper_job(low, entry("b")), lookups=Limited("default"))
    assert_findings(raised.faults, [(f"{SECOND}.templateSpec.priorityClassName", PRIORITY)])


def test_edits_that_come_too_late_are_warned_of():
    started = {"replicatedJobsStatus": [{"name": "a", "jobStates": {"h-a-0": {"phase": "Running"}}}]}
    edited = hyper_job(entry(template={"maxRetry": 9, "tasks": [task("w", 3)]}))
    assert_findings(review(PATH, edited, hyper_job(entry())).warnings, [])
    warnings = review(PATH, edited, hyper_job(entry(), status=started)).warnings
    assert_findings(warnings, [(f"{FIRST}.templateSpec.maxRetry", "no effect on the Job that exists")])
    ended = hyper_job(entry(), status={"conditions": [{"type": "Completed", "status": "True"}]})
    assert_findings(review(PATH, edited, ended).warnings, [("spec", "has ended")])
