import pytest

from pumice.api.objects import Key, format_micro_time
from pumice_dashboard.health import SERVICES, Health, deployment_sign, lease_key, lease_sign

NAMED = {"metadata": {"namespace": "system", "name": "x"}}
LEASES = {
    "renewed": ("pod-1_uuid", 2, "Healthy", "pod-1 leads"),
    "a clock that is a little off": ("pod-1_uuid", 20, "Healthy", "pod-1 leads"),
    "left to lapse": ("pod-1_uuid", 120, "Down", "has not renewed the Lease system/x for 2m"),
    "given up": ("", 2, "Down", "Nobody holds"),
}


@pytest.mark.parametrize(("holder", "age", "state", "words"), LEASES.values(), ids=list(LEASES))
def test_a_lease(holder, age, state, words):
    spec = {"holderIdentity": holder, "leaseDurationSeconds": 15, "renewTime": format_micro_time(1000 - age)}
    sign = lease_sign(NAMED | {"spec": spec}, 1000)
    assert sign[0] == state
    assert words in sign[1]


@pytest.mark.parametrize(("ready", "state"), [(2, "Healthy"), (1, "Degraded"), (0, "Down")])
def test_a_deployment(ready, state):
    assert deployment_sign(NAMED | {"spec": {"replicas": 2}, "status": {"readyReplicas": ready}})[0] == state


@pytest.mark.parametrize(
    ("states", "state"), [(["Healthy", "Down"], "Down"), (["Unknown", "Healthy"], "Healthy"), (["Unknown"], "Unknown")]
)
def test_the_worst_known_sign_decides(states, state):
    assert Health(SERVICES[0], [(each, "") for each in states]).state == state


def test_the_lease_is_the_one_that_the_flags_name():
    flags = ["--leader-elect-resource-namespace=batch", "--leader-elect-resource-name=second"]
    deployment = {"spec": {"template": {"spec": {"containers": [{"args": flags}]}}}}
    assert lease_key(SERVICES[0], deployment) == Key("batch", "second")
    assert lease_key(SERVICES[0], None) == Key("volcano-system", "volcano")
