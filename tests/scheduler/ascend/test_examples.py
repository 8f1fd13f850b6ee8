"""Jobs go through the controllers' decisions here, so their groups have minResources and must be admitted."""

from pathlib import Path

import pytest
import yaml

from pumice.api.kinds import POD
from pumice_sandbox.builders import job, task
from pumice_scheduler.shell.profile import Profile
from pumice_simulator.simulation import Simulation
from tests.scheduler.ascend import npus
from tests.scheduler.ascend.npus import A2, HALF, QUARTER
from tests.simulator.workloads import CLASSES, START, at, node

FOLDER = Path(__file__).parents[3] / "examples" / "hardware"
CONFIGURATION = (FOLDER / "ascend-scheduler.conf").read_bytes()


def noted(annotation, *objects, configuration=CONFIGURATION):
    """By pod that has a node, after a minute."""
    simulation = Simulation(objects, Profile(configuration), start=START)
    simulation.run(until=START + 60)
    pods = (simulation.get(POD, each.key) for each in simulation.history.pods)
    bound = (pod["metadata"] for pod in pods if pod and pod["spec"].get("nodeName"))
    return dict(sorted((each["name"], each["annotations"][annotation]) for each in bound))


def example(name):
    jobs = yaml.safe_load_all((FOLDER / name).read_text())
    return [each | {"metadata": each["metadata"] | {"namespace": "default"}} for each in jobs]


def slices(name, replicas, memory, count=1, rank="low"):
    pods = task("w", replicas, containers=npus.containers(npus.limits(memory, count)), priorityClassName=rank)
    return job(name, pods, priorityClassName=rank)


def test_the_hami_example_fills_two_cards():
    host = npus.hami_node("n", npus.card("u0"), npus.card("u1"), build=node)
    halves, quarters = '[{"UUID":"u0","temp":"vir12_3c_32g"}]', '[{"UUID":"u1","temp":"vir06_1c_16g"}]'
    given = noted(f"huawei.com/{A2}", host, *example("ascend-hami.yaml"))
    assert list(given.values()) == [halves] * 2 + [quarters] * 4


def test_the_mindcluster_example_gets_its_template():
    cluster = npus.mind_node("n") | {"apiVersion": "v1"}, npus.inventory(n=npus.device_list(2))
    assert list(noted(npus.CORES, *cluster, *example("ascend-mindcluster.yaml")).values()) == ["0-vir02", "1-vir02"]


@pytest.mark.parametrize("sharing", [b"proportion", b"capacity"])
@pytest.mark.parametrize("offered", [{}, {f"huawei.com/{A2}-memory": 65536}])
@pytest.mark.parametrize(("memory", "fit", "count"), [(HALF, 2, 1), (QUARTER, 4, 1), (QUARTER, 4, 0)])
def test_a_job_fills_a_card_and_one_more_waits_unless_it_may_preempt(sharing, offered, memory, fit, count):
    host = npus.with_resources(npus.hami_node("n", npus.card("u"), build=node), {f"huawei.com/{A2}": 4} | offered)
    configuration = CONFIGURATION.replace(b"proportion", sharing).replace(b"backfill", b"backfill, preempt")
    configuration = configuration.replace(b"name: gang", b"{name: gang, enablePreemptable: false}")
    full = *CLASSES, host, slices("full", fit, memory, count)
    for rank, want in (("low", [f"full-w-{index}" for index in range(fit)]), ("high", ["more-w-0"])):
        more = at(5, slices("more", 1, memory, count, rank))
        assert list(noted("hami.io/vgpu-node", *full, more, configuration=configuration)) == want
