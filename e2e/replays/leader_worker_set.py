"""LeaderWorkerSet with `schedulerProvider: volcano`: the leader pod, a PodGroup that it owns, then the workers."""

from e2e.replays.objects import group, member, owned_by, stateful_set
from e2e.support import eventually
from pumice.api.kinds import POD, POD_GROUP, STATEFUL_SET

SIZE = 4


async def start_leader(tenant, replica, min_member):
    """Returns the leader. It has a StatefulSet to itself, since no webhook is here to annotate each pod differently."""
    name = f"llm-{replica}-6d8f7c"
    await tenant.create(stateful_set(f"llm-{replica}", member(name)))
    await tenant.pods_are(f"llm-{replica}", WaitingForPodGroup=1)
    leader = await tenant.get(POD, f"llm-{replica}-0")
    spec = {"minMember": min_member, "minResources": {"cpu": str(SIZE)}, "queue": tenant.queue}
    await tenant.create(owned_by(group(name, spec, annotations={"volcano.sh/preemptable": "false"}, status={}), leader))
    return leader


async def start_workers(tenant, replica, leader):
    workers = stateful_set(f"llm-{replica}-0", member(f"llm-{replica}-6d8f7c"), SIZE - 1, ordinals={"start": 1})
    await tenant.create(owned_by(workers, leader))


async def replay_a_replica_starts_whole_and_goes_with_its_leader(tenant):
    leader = await start_leader(tenant, 0, min_member=SIZE)
    await tenant.pods_are(Unschedulable=1)
    await start_workers(tenant, 0, leader)
    await tenant.pods_are(Running=SIZE)
    assert await tenant.names(POD_GROUP) == ["llm-0-6d8f7c"]

    await tenant.patch(STATEFUL_SET, "llm-0", {"spec": {"replicas": 0}})
    await tenant.pods_are()
    await eventually(lambda: tenant.names(POD_GROUP), equals=[])
    await tenant.queue_holds(0)


async def replay_leaders_that_start_alone_leave_room_for_their_workers(tenant):
    """`startupPolicy: LeaderReady`. The queue has room for two replicas and a half."""
    leaders = []
    for replica in (0, 1):
        leaders.append(await start_leader(tenant, replica, min_member=1))
        await tenant.reaches(f"llm-{replica}-6d8f7c", "Running")
    await start_leader(tenant, 2, min_member=1)
    await tenant.pods_are(Running=2, WaitingForQueue=1)

    for replica, leader in enumerate(leaders):
        await start_workers(tenant, replica, leader)
    await tenant.pods_are(Running=2 * SIZE, WaitingForQueue=1)

    await tenant.patch(STATEFUL_SET, "llm-0", {"spec": {"replicas": 0}})
    await tenant.pods_are("llm-2", Running=1)
