"""Spark's own VolcanoFeatureStep: an applied PodGroup, the driver, the group again with its owner, later executors."""

from e2e.replays.objects import group, member, owned_by, pod
from e2e.support import eventually, manifest
from pumice.api.kinds import CONFIG_MAP, POD, POD_GROUP, SERVICE


async def submit(tenant, app, template):
    """Returns the driver."""
    pod_group = group(f"{app}-podgroup", template)
    await tenant.apply(pod_group, "fabric8")

    async def judged():
        return (await tenant.group(f"{app}-podgroup"))["status"]

    # Spark does not wait here, but it may be slow: a group with no owner and no pod must outlast Pumice's first look.
    await eventually(judged, "the group has a status")
    driver = await tenant.create(pod(f"{app}-driver", member(f"{app}-podgroup")))
    await tenant.apply(owned_by(pod_group, driver), "fabric8")
    await tenant.create(
        owned_by(manifest(CONFIG_MAP, f"{app}-conf-map"), driver),
        owned_by(manifest(SERVICE, f"{app}-driver-svc", spec={"clusterIP": "None"}), driver),
    )
    return driver


def executors(app, count):
    return [pod(f"{app}-exec-{index + 1}", member(f"{app}-podgroup")) for index in range(count)]


async def replay_drivers_cannot_starve_their_executors(tenant):
    template = {"minMember": 1, "minResources": {"cpu": "6"}, "queue": tenant.queue}
    first = await submit(tenant, "first", template)
    await tenant.reaches("first-podgroup", "Running")
    await tenant.queue_holds(6)

    # The second driver alone would fit, but its executors would not.
    await submit(tenant, "second", template)
    await tenant.pods_are("second", WaitingForQueue=1)
    await tenant.create(*(owned_by(each, first) for each in executors("first", 5)))
    await tenant.pods_are("first", Running=6)
    await tenant.pods_are("second", WaitingForQueue=1)

    # A finished driver stays, and so does the group that it owns.
    await tenant.remove_pods(*await tenant.pods("first-exec"))
    await tenant.finish("first-driver")
    await tenant.pods_are("second", Running=1)
    await tenant.reaches("first-podgroup", "Completed")

    await tenant.delete(POD, "first-driver")
    await eventually(lambda: tenant.names(POD_GROUP), equals=["second-podgroup"])


async def replay_without_a_template_the_spec_is_empty(tenant):
    driver = await submit(tenant, "app", {})
    await tenant.pods_are(Running=1)
    assert (await tenant.group("app-podgroup"))["spec"]["queue"] == "default"
    await tenant.create(*(owned_by(each, driver) for each in executors("app", 2)))
    await tenant.pods_are(Running=3)
    await tenant.reaches("app-podgroup", "Running")


async def replay_without_minimum_resources_nothing_is_held_for_executors(tenant):
    await submit(tenant, "app", {"minMember": 1, "queue": tenant.queue})
    await tenant.reaches("app-podgroup", "Running")
    await tenant.queue_holds(0)


async def replay_in_client_mode_executors_name_a_group_that_nobody_made(tenant):
    await tenant.create(*executors("app", 2))
    await tenant.pods_are(WaitingForPodGroup=2)
    assert await tenant.names(POD_GROUP) == []

    await tenant.create(group("app-podgroup", {"minMember": 1, "queue": tenant.queue}))
    await tenant.pods_are(Running=2)
