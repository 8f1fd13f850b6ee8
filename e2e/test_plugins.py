"""Revocable nodes and disruption budgets, against the real API server and Kubernetes' own disruption controller."""

from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import yaml

from e2e.support import eventually, manifest, node, pod, pod_group, stays
from pumice.api import keys
from pumice.api.kinds import DISRUPTION_BUDGET, POD

TIME_ZONE = "Asia/Kathmandu"


def configuration(opens_in_hours):
    """A window of two hours. The shuffle action is not listed."""
    start = datetime.now(ZoneInfo(TIME_ZONE)) + timedelta(hours=opens_in_hours)
    window = f"{start:%H:%M}-{start + timedelta(hours=2):%H:%M}"
    arguments = {"tdm.revocable-zone.night": window, "tdm.timezone": TIME_ZONE, "tdm.evict.period": "100ms"}
    plugins = [{"name": "gang"}, {"name": "pdb"}, {"name": "tdm", "arguments": arguments}]
    return yaml.safe_dump({"actions": "enqueue, allocate", "tiers": [{"plugins": plugins}]})


def web(index):
    return pod(f"web-{index}", "web", labels={"app": "web"}, annotations={keys.REVOCABLE_ZONE: "*"})


async def test_a_closed_window_is_cleared_as_far_as_a_disruption_budget_allows(cluster, tmp_path):
    async def allowed():
        return (await cluster.status(DISRUPTION_BUDGET, "web"))["disruptionsAllowed"]

    async def nodes_in_use():
        return sorted((await cluster.placements()).values())

    async def why_the_newcomer_waits():
        return (await cluster.status(POD, "web-4"))["conditions"][0]["message"]

    conf = tmp_path / "volcano-scheduler.conf"
    conf.write_text(configuration(opens_in_hours=-1))
    await cluster.create(
        node("lent", labels={keys.REVOCABLE_ZONE: "night"}),
        pod_group("web", 1, annotations={keys.JDB_MIN_AVAILABLE: "1"}),
        manifest(DISRUPTION_BUDGET, "web", spec={"minAvailable": 2, "selector": {"matchLabels": {"app": "web"}}}),
        *map(web, range(4)),
    )
    await cluster.scheduler.start(f"--scheduler-conf={conf}")
    await eventually(allowed, equals=2)

    conf.write_text(configuration(opens_in_hours=6))
    await eventually(nodes_in_use, equals=["lent", "lent"])
    await cluster.create(web(4))
    assert "current time beyond revocable zone night:" in await eventually(why_the_newcomer_waits)
    await stays(nodes_in_use, equals=["lent", "lent"])

    # Once the newcomer is healthy elsewhere, the budget lets one more go.
    await cluster.create(node("own"))
    await eventually(nodes_in_use, equals=["lent", "own"])
