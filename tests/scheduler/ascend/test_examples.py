from pathlib import Path

import yaml

from pumice_scheduler.engine.configuration import parse_configuration
from tests.scheduler.ascend import npus
from tests.scheduler.world import World, gang

FOLDER = Path(__file__).parents[3] / "examples" / "hardware"


def run(example, *cluster):
    world = World(*cluster, config=parse_configuration((FOLDER / "ascend-scheduler.conf").read_bytes()))
    for job in yaml.safe_load_all((FOLDER / example).read_text()):
        (task,) = job["spec"]["tasks"]
        template = task["template"]
        world.add(gang(job["metadata"]["name"], task["replicas"], **template.get("metadata", {}), **template["spec"]))
    return world.run()


def test_the_hami_example_fills_two_cards():
    world = run("ascend-hami.yaml", npus.hami_node("n", npus.card("u0"), npus.card("u1")))
    halves, quarters = '[{"UUID":"u0","temp":"vir12_3c_32g"}]', '[{"UUID":"u1","temp":"vir06_1c_16g"}]'
    assert list(npus.noted(world, "huawei.com/Ascend910B2").values()) == [halves] * 2 + [quarters] * 4


def test_the_mindcluster_example_gets_its_template():
    world = run("ascend-mindcluster.yaml", npus.mind_node("n"), npus.inventory(n=npus.device_list(2)))
    assert list(npus.noted(world, npus.CORES).values()) == ["0-vir02", "1-vir02"]
