"""Kubeflow's spark-operator with `batchScheduler: volcano`: a PodGroup of one that asks for the whole application."""

from e2e.replays.objects import group, member, owned_by, pod
from pumice.api.kinds import CUSTOM_RESOURCE_DEFINITION, POD_GROUP

NAME = "spark-pi-pg"


async def replay_an_application_holds_room_for_its_executors_until_clean_up(tenant):
    # The operator does not start unless it finds this.
    definition = await tenant.get(CUSTOM_RESOURCE_DEFINITION, "podgroups.scheduling.volcano.sh")
    assert "v1beta1" in [version["name"] for version in definition["spec"]["versions"] if version["served"]]

    spec = {"minMember": 1, "minResources": {"cpu": "5", "memory": "4480Mi"}, "queue": tenant.queue}
    await tenant.create(owned_by(group(NAME, spec, status={"phase": "Pending"}), await tenant.owner("pi")))
    await tenant.reaches(NAME, "Inqueue")
    await tenant.queue_holds(5)

    driver = await tenant.create(pod("pi-driver", member(NAME, memory="896Mi")))
    await tenant.reaches(NAME, "Running")
    await tenant.queue_holds(5)

    # Someone edits minMember, and the operator corrects it.
    await tenant.put(NAME, {**spec, "minMember": 9})
    await tenant.put(NAME, spec)
    await tenant.create(*(owned_by(pod(f"pi-exec-{n}", member(NAME, memory="896Mi")), driver) for n in range(1, 5)))
    await tenant.pods_are(Running=5)
    await tenant.queue_holds(5)

    await tenant.remove_pods(*await tenant.pods("pi-exec"))
    await tenant.delete(POD_GROUP, NAME)
    await tenant.queue_holds(0)
    await tenant.pods_are(Running=1)


async def replay_a_group_that_the_user_names_may_come_after_the_driver(tenant):
    await tenant.create(pod("pi-driver", member("my-own")))
    await tenant.pods_are(WaitingForPodGroup=1)
    await tenant.create(group("my-own", {"minMember": 1, "queue": tenant.queue}))
    await tenant.pods_are(Running=1)
    assert await tenant.names(POD_GROUP) == ["my-own"]
