"""The queue controller against a real API server."""

from e2e.controllers_support import command
from e2e.support import eventually, pod_group, queue
from pumice.api.kinds import COMMAND, DEPLOYMENT, POD_GROUP, QUEUE

PENDING = "volcano_queue_pod_group_pending_count"


async def states(cluster):
    return {each["metadata"]["name"]: each["status"]["state"] for each in await cluster.list(QUEUE)}


async def test_a_queue_opens_under_root_and_counts_its_groups(cluster):
    await cluster.controllers.start()
    running = pod_group("running", 1, "a") | {"status": {"phase": "Running"}}
    await cluster.create(queue("a"), queue("b"), pod_group("waiting", 1, "a"), running)
    await eventually(lambda: cluster.status(QUEUE, "a"), equals={"state": "Open", "pending": 1, "running": 1})
    assert await cluster.controllers.metric(PENDING, queue_name="a") == 1

    await cluster.patch(POD_GROUP, "waiting", {"spec": {"queue": "b"}})
    await eventually(lambda: cluster.status(QUEUE, "a"), equals={"state": "Open", "running": 1})
    await eventually(lambda: cluster.status(QUEUE, "b"), equals={"state": "Open", "pending": 1})
    assert (await cluster.get(QUEUE, "a"))["spec"]["parent"] == "root"
    await cluster.delete(QUEUE, "a")
    await eventually(lambda: cluster.controllers.metric(PENDING, queue_name="a"), equals=None)


async def test_children_close_with_their_parent_and_reopen_unless_closed_by_hand(cluster):
    children = [queue("busy", parent="top"), queue("manual", parent="top"), queue("leaf", parent="busy")]
    await cluster.create(queue("root"), queue("top"), *children, pod_group("g", 1, "busy"))
    await cluster.create(command(QUEUE, "top", "CloseQueue"), command(QUEUE, "root", "CloseQueue"))
    await cluster.controllers.start()
    closed = {"root": "Open"} | dict.fromkeys(("top", "busy", "manual", "leaf"), "Closed")
    await eventually(lambda: states(cluster), equals=closed | {"busy": "Closing"})
    await cluster.delete(POD_GROUP, "g")
    await eventually(lambda: states(cluster), equals=closed)

    foreign = await cluster.create(command(DEPLOYMENT, "web", "CloseQueue"))
    await cluster.create(command(QUEUE, "manual", "CloseQueue"), command(QUEUE, "leaf", "OpenQueue"))
    await eventually(lambda: cluster.names(COMMAND), equals=[foreign["metadata"]["name"]])
    assert await states(cluster) == closed

    async def refused():
        return any("the parent queue busy is Closed" in each["message"] for each in await cluster.events("leaf"))

    await eventually(refused)
    await cluster.create(command(QUEUE, "top", "OpenQueue"))
    await eventually(lambda: states(cluster), equals=dict.fromkeys(closed, "Open") | {"manual": "Closed"})


async def test_a_command_for_a_missing_queue_is_dropped_and_says_so(cluster):
    await cluster.controllers.start()
    aimless = await cluster.create(command(QUEUE, "typo", "CloseQueue"))

    async def messages():
        return {each["message"] for each in await cluster.events(aimless["metadata"]["name"])}

    await eventually(messages, equals={"CloseQueue was not carried out: Queue typo does not exist"})
    assert await cluster.names(COMMAND) == []
