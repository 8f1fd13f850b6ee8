"""When a probe has made up its mind, where a Service leads, and whose addresses those are."""

import pytest

from pumice.api.kinds import SERVICE
from pumice_sandbox.addresses import reserved_networks
from pumice_sandbox.builders import manifest, pod
from pumice_sandbox.containers.probes import Streak
from pumice_sandbox.containers.routes import routes

# + is a success and - a failure. It takes two of the first in a row, or three of the second.
STREAKS = {"+++": "?++", "----": "??--", "--+--+": "??????", "++-++": "?+??+", "---+-": "??-??"}


@pytest.mark.parametrize(("results", "want"), STREAKS.items())
def test_a_verdict_takes_equal_results_in_a_row(results, want):
    streak, signs = Streak(2, 3), {True: "+", False: "-", None: "?"}
    assert "".join(signs[streak.verdict_after(result == "+")] for result in results) == want


def member(address, ready=True, leaving=False, web=8000, **fields):
    made = pod("p", **{"labels": {"in": "s"}, **fields})
    made["spec"]["containers"][0]["ports"] = [{"name": "web", "containerPort": web}] if web else []
    made["metadata"] |= {"deletionTimestamp": "2030-01-01T00:00:00Z"} if leaving else {}
    conditions = [{"type": "Ready", "status": str(ready)}]
    return {**made, "status": {"phase": "Running", "podIP": address, "conditions": conditions}}


BY_NUMBER = {"ports": [{"protocol": "TCP", "port": 80, "targetPort": 81}]}
ROUTES = {
    "each pod has its own number for a name": ([member("a"), member("b", web=9000)], {}, ["a:8000", "b:9000"]),
    "one that lacks the name is left out": ([member("a"), member("b", web=None)], {}, ["a:8000"]),
    "a number needs no declaration": ([member("a", web=None)], BY_NUMBER, ["a:81"]),
    "only ready pods": ([member("a", ready=False), member("b")], {}, ["b:8000"]),
    "unless all are asked for": ([member("a", ready=False)], {"publishNotReadyAddresses": True}, ["a:8000"]),
    "one that leaves gets nothing new": ([member("a", leaving=True), member("b")], {}, ["b:8000"]),
    "unless it is the last": ([member("a", leaving=True), member("b", ready=False)], {}, ["a:8000"]),
    "only selected pods": ([member("a", labels={"in": "t"}), member("b", namespace="other")], {}, []),
    "no selector selects nothing": ([member("a")], {"selector": {}}, []),
    "a headless Service has no route": ([member("a")], {"clusterIP": "None"}, []),
}


@pytest.mark.parametrize(("pods", "spec", "want"), ROUTES.values(), ids=list(ROUTES))
def test_routes(pods, spec, want):
    ports = [{"protocol": "TCP", "port": 80, "targetPort": "web"}]
    service = manifest(SERVICE, "s", spec={"clusterIP": "127.96.0.9", "selector": {"in": "s"}, "ports": ports, **spec})
    service["metadata"]["uid"] = "1"
    found = [[f"{address}:{port}" for address, port in route.backends] for route in routes([service], pods)]
    assert found == ([want] if want else [])


def test_two_sandboxes_share_no_address():
    with reserved_networks() as one, reserved_networks() as other:
        networks = [*one, *other]
    assert all(network.is_loopback for network in networks)
    assert [sum(network.overlaps(each) for each in networks) for network in networks] == [1, 1, 1, 1]
