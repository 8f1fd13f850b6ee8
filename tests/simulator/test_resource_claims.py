from pathlib import Path

import orjson
import yaml

from pumice.api import kinds
from pumice_insight.redaction import redact
from pumice_sandbox.builders import job, pod, task
from pumice_scheduler.shell.profile import Profile
from pumice_simulator.arrivals import kind_of
from pumice_simulator.simulation import Simulation
from tests.scheduler.dra.objects import ask, claim, device_class, devices_of, opaque, resource_slice, template, uses
from tests.simulator.workloads import CLASSES, EVICTING, START, at, lives, node, run

EXAMPLES = Path(__file__).parents[2] / "examples" / "hardware"
CLUSTER = node(), device_class(), resource_slice("n0", 2)
DONE = "Succeeded"


def settled(*objects, **options):
    simulation = Simulation(objects, Profile(), start=START, **options)
    simulation.run(START + 1)
    assert simulation.history.notes == []
    return simulation


def everything(simulation, *wanted):
    return [raw for kind in wanted for raw in simulation._store.all(kind).values()]


def test_the_example_gets_large_cards_of_one_numa_node():
    objects = [
        each for name in ("dra-devices", "dra") for each in yaml.safe_load_all((EXAMPLES / f"{name}.yaml").read_text())
    ]
    simulation = settled(*objects)
    assert list(map(devices_of, everything(simulation, kinds.RESOURCE_CLAIM))) == [
        ["gpu-node/gpu-1", "gpu-node/gpu-3"],
        ["gpu-node/gpu-2", "gpu-node/gpu-4"],
    ]
    simulation.run()
    assert everything(simulation, kinds.RESOURCE_CLAIM) == []


def test_jobs_take_turns_at_the_devices_of_templates_and_of_shared_claims():
    history = run(
        *CLUSTER,
        at(5, template("one")),
        claim("both", ask(2)),
        job("a", task("w", 2, run_time="10s", **uses("one"))),
        at(6, job("b", task("w", 2, run_time="10s", **uses(claims=["both"])))),
        at(7, job("c", task("w", 1, run_time="10s", **uses("one")))),
    )
    assert [life[1] for life in lives(history)] == [5, 5, 15, 15, 25]
    assert history.notes == []


def test_preemption_frees_devices():
    def work(name):
        pods = task("w", 1, run_time="100s", priorityClassName=name, terminationGracePeriodSeconds=5, **uses("two"))
        return job(name, pods, priorityClassName=name)

    evicting = b"- name: predicates\n    arguments: {dynamicresources.evictForClaims: true}"
    profile = Profile(EVICTING.configuration.replace(b"- name: predicates", evicting))
    history = run(*CLUSTER, *CLASSES, template("two", ask(2)), work("low"), at(10, work("high")), profile=profile)
    assert lives(history, "high") == [("high-w-0", 15, 115, DONE)]


def test_a_snapshot_holds_no_opaque_parameters_and_can_be_continued_or_run_from_scratch():
    config = [opaque("hunter2")]
    before = settled(
        node(),
        device_class(config=config),
        resource_slice("n0", 2),
        template("one", config=config),
        claim("c", config=config),
        pod("a", run_time="10s", **uses("one", claims=["c"])),
        pod("b", run_time="10s", **uses("one")),
    )
    dra = kinds.DEVICE_CLASS, kinds.RESOURCE_SLICE, kinds.RESOURCE_CLAIM_TEMPLATE, kinds.RESOURCE_CLAIM
    whole = everything(before, kinds.NODE, kinds.POD, kinds.POD_GROUP, *dra)
    snapshot = [redact(kind_of(raw), raw) for raw in whole]
    assert b"hunter2" in orjson.dumps(whole)
    assert b"hunter2" not in orjson.dumps(snapshot)
    for from_scratch in (False, True):
        assert lives(run(*snapshot, from_scratch=from_scratch)) == [("a", 0, 10, DONE), ("b", 10, 20, DONE)]


def test_a_feature_gate_that_is_off_is_followed():
    objects = *CLUSTER, template("one"), pod("a", run_time="1s", **uses("one"))
    assert lives(run(*objects)) == [("a", 0, 1, DONE)]
    assert not any(each.node for each in run(*objects, profile=Profile(claims=False)).pods)
