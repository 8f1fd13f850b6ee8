"""Real PyTorch, on CPUs with gloo, wired by nothing but the `pytorch` plugin."""

import json
from pathlib import Path

import psutil
import pytest

from e2e.frameworks.environments import python_environment
from e2e.support import eventually, job, manifest, task
from pumice.api.kinds import CONFIG_MAP, JOB

PROGRAM = Path(__file__).parent / "programs" / "train.py"
RANKS = ["ddp-master-0", "ddp-worker-0", "ddp-worker-1"]
SECONDS = 240


@pytest.fixture(scope="module")
def image():
    return python_environment("pytorch", "torch==2.13.0") / "bin"


async def submit(cluster, hold_file):
    """The ranks pause halfway for as long as the file exists."""
    container = {
        "name": "main",
        "image": "pytorch",
        "command": ["python", "/app/train.py"],
        "env": [{"name": "HOLD_FILE", "value": f"/control/{hold_file.name}"}],
        "resources": {"requests": {"cpu": "1"}},
        "volumeMounts": [{"name": "app", "mountPath": "/app"}, {"name": "control", "mountPath": "/control"}],
    }
    volumes = [
        {"name": "app", "configMap": {"name": "app"}},
        {"name": "control", "hostPath": {"path": str(hold_file.parent)}},
    ]
    template = {"containers": [container], "volumes": volumes}
    await cluster.create(
        manifest(CONFIG_MAP, "app", data={PROGRAM.name: PROGRAM.read_text()}),
        job(
            "ddp",
            task("master", 1, **template),
            task("worker", 2, **template),
            plugins={"pytorch": []},
            policies=[{"event": "PodFailed", "action": "RestartJob"}],
        ),
    )


async def reports(cluster):
    """What each rank has said of itself."""
    logs = [(await cluster.logs(name)).splitlines() for name in RANKS]
    return [dict(fact for line in log if line.startswith("{") for fact in json.loads(line).items()) for log in logs]


async def check_trained(cluster, restarts):
    await eventually(lambda: cluster.phase(JOB, "ddp"), equals="Completed", seconds=SECONDS)
    ranks = await reports(cluster)
    assert [(each["rank"], each["world"]) for each in ranks] == [(0, 3), (1, 3), (2, 3)]
    assert len({tuple(each["initial"]) for each in ranks}) == 3
    assert ranks[0]["final"] == ranks[1]["final"] == ranks[2]["final"] == pytest.approx([2, -3, 5], abs=1e-3)
    assert (await cluster.status(JOB, "ddp")).get("retryCount", 0) == restarts


async def pod_uids(cluster):
    return {pod["metadata"]["uid"] for pod in (await cluster.pods()).values()}


async def test_three_ranks_train_to_the_same_weights(running_commands, tmp_path):
    await submit(running_commands, tmp_path / "absent")
    await check_trained(running_commands, restarts=0)


async def test_killing_a_rank_restarts_the_gang_once_and_it_finishes(running_commands, tmp_path):
    cluster, hold_file = running_commands, tmp_path / "hold"
    hold_file.touch()
    await submit(cluster, hold_file)

    async def all_halfway():
        return all("halfway" in each for each in await reports(cluster))

    await eventually(all_halfway, seconds=SECONDS)
    first_gang = await pod_uids(cluster)
    ranks = [
        each for each in psutil.Process().children(recursive=True) if each.cmdline() == ["python", "/app/train.py"]
    ]
    [victim] = [each for each in ranks if each.environ()["RANK"] == "2"]
    victim.kill()
    hold_file.unlink()  # the other ranks now fail too, which must not cost a second retry

    await check_trained(cluster, restarts=1)
    assert not first_gang & await pod_uids(cluster)
    assert not any(each.is_running() for each in ranks)
