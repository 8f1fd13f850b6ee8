"""The running scheduler follows the objects that pod affinity and spread depend on."""

from e2e.support import eventually, node, pod
from e2e.test_scheduler import gang, says
from pumice.api.kinds import NAMESPACE, SERVICE
from pumice_sandbox.builders import manifest
from tests.scheduler.neighbours import ZONE, term, ties


async def test_a_namespace_label_and_a_service_decide_where_pods_go(cluster):
    web, db = {"app": "web"}, {"app": "db"}
    # Both requests and sizes favour `large`, for every pod.
    await cluster.create(node("large", cpu=64, labels={ZONE: "a"}), node("small", cpu=32, labels={ZONE: "b"}))
    await cluster.create(manifest(SERVICE, "web", namespace="default", spec={"clusterIP": "None", "selector": web}))
    await cluster.create(pod("db", schedulerName="other", nodeName="small", labels=db, cpu=None))
    near_db = ties(near=[term(ZONE, db, namespaceSelector={"matchLabels": {"team": "data"}})])
    await cluster.create(*gang("web", 2, labels=web), *gang("client", 1, **near_db))
    await cluster.scheduler.start()
    await says(cluster, "client-0", "didn't match pod affinity rules")
    await eventually(lambda: cluster.placements("web"), equals={"web-0": "large", "web-1": "small"})

    try:
        await cluster.patch(NAMESPACE, "default", {"metadata": {"labels": {"team": "data"}}})
        await eventually(lambda: cluster.placements("client"), equals={"client-0": "small"})
    finally:
        await cluster.patch(NAMESPACE, "default", {"metadata": {"labels": {"team": None}}})
