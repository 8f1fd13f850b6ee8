"""Every service names a missing CRD, whether it uses that kind or not."""

from e2e.support import eventually, job, task
from pumice.api.crd import custom_resource_definitions
from pumice.api.kinds import COLOCATION_CONFIGURATION, CUSTOM_KINDS, CUSTOM_RESOURCE_DEFINITION, JOB, JOB_FLOW

# Only the controllers read these. The API group of the second stays, for its other kind.
GONE = sorted([COLOCATION_CONFIGURATION.resource, JOB_FLOW.resource])


async def missing(service):
    _, report = await service.readyz()
    assert report["crds"].keys() == {kind.resource for kind in CUSTOM_KINDS}
    return sorted(name for name, installed in report["crds"].items() if not installed)


async def test_missing_crds_are_named_until_they_are_back_and_jobs_run_meanwhile(fresh_cluster):
    cluster = fresh_cluster
    services = cluster.admission, cluster.controllers, cluster.scheduler
    await cluster.add_nodes(1)
    await cluster.start_pumice()
    for name in GONE:
        await cluster.delete(CUSTOM_RESOURCE_DEFINITION, name)

    for service in services:
        await eventually(lambda service=service: missing(service), equals=GONE)
        code, report = await service.readyz()
        assert code == 200
        for name in GONE:
            assert sum(f"the CRD {name} is not installed" in fault["message"] for fault in report["faults"]) == 1
            assert await service.metric("pumice_crd_installed", crd=name) == 0
        assert await service.metric("pumice_crd_installed", crd=JOB.resource) == 1
    await cluster.create(job("j", task("w", 2, run_time="0s")))
    await eventually(lambda: cluster.phase(JOB, "j"), equals="Completed")

    await cluster.create(*(crd for crd in custom_resource_definitions() if crd["metadata"]["name"] in GONE))
    for service in services:
        await eventually(lambda service=service: missing(service), equals=[])
