import pytest

from pumice.api.kinds import POD, QUEUE
from pumice.api.objects import Key
from pumice.kube.lease import LeaderElector, LeaseSettings
from pumice.kube.listwatch import CacheState
from pumice.runtime.component import WEDGED_AFTER_SECONDS
from pumice.runtime.controller import Controller
from pumice.runtime.health import Health


def health_of(cache, *, required=True, core=True, elector=None):
    controller = Controller("worker", None, core=core)
    controller.needs(cache, required=required)
    return Health([cache], [controller], elector)


def metric(health, name, **labels):
    samples = [sample for family in health.collect() for sample in family.samples]
    (value,) = [sample.value for sample in samples if sample.name == name and labels.items() <= sample.labels.items()]
    return value


CACHES = {
    "a first list is under way": (QUEUE, "syncing", {}, False, "is still being read"),
    "also of an optional kind": (QUEUE, "syncing", {"required": False}, False, "waiting: worker"),
    "a required CRD is missing": (QUEUE, "missing", {}, False, f"the CRD {QUEUE.resource} is not installed"),
    "an optional one is": (QUEUE, "missing", {"required": False}, True, "what depends on it is off"),
    "only a side function waits": (QUEUE, "missing", {"core": False}, True, "waiting: worker"),
    "a built-in kind has no CRD": (POD, "missing", {}, False, "does not serve pods"),
    "a right is missing": (POD, "forbidden", {}, False, "no right to read pods"),
}


@pytest.mark.parametrize(("kind", "state", "options", "ready", "says"), CACHES.values(), ids=list(CACHES))
def test_a_cache_that_is_not_available(make_cache, kind, state, options, ready, says):
    health = health_of(make_cache(kind, CacheState(state)), **options)
    report = health.report()
    (fault,) = report["faults"]
    assert says in fault["message"]
    assert report["ready"] == metric(health, "pumice_ready") == ready
    assert report["caches"][kind.resource]["state"] == state
    assert metric(health, "pumice_cache_state", resource=kind.resource, state=state) == 1


def test_unreadable_objects_are_counted_and_a_few_are_named(make_cache):
    pods = make_cache(POD)
    for number in range(50):
        pods.holds(f"p{number}", "broken")
    health = health_of(pods)
    report = health.report()
    assert (report["ready"], len(report["faults"]), metric(health, "pumice_cache_unreadable_objects")) == (True, 10, 50)
    assert report["faults"][0]["message"].startswith("Pod p0 is skipped")


def test_a_standby_is_ready_unless_it_could_never_lead(make_cache):
    elector = LeaderElector(None, LeaseSettings(Key("system", "lock")))
    health = health_of(make_cache(POD), elector=elector)
    assert (health.report()["ready"], health.report()["controllers"]["worker"]["state"]) == (True, "standby")
    elector.last_error = "forbidden"
    (fault,) = health.faults()
    assert fault.blocking
    assert "get, create and update leases" in fault.hint


def test_a_stopping_service_is_not_ready():
    assert [Health(stopping=stopping).report()["ready"] for stopping in (False, True)] == [True, False]


@pytest.mark.parametrize(("beyond", "wedged"), [(0, 0), (1, 1)])
def test_liveness_fails_when_one_piece_of_work_takes_too_long(make_cache, beyond, wedged):
    health = health_of(make_cache(POD))
    health.components[0].busy_seconds = lambda: WEDGED_AFTER_SECONDS + beyond
    assert len(health.wedged()) == wedged
