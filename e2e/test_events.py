"""The event recorder against the real API server."""

import asyncio

import pytest

from e2e.support import eventually
from e2e.support.faults import FaultProxy
from pumice.api.kinds import EVENT, POD, QUEUE
from pumice.api.objects import Key
from pumice.kube.client import Client
from pumice.kube.config import load_cluster
from pumice.kube.events import EventRecorder, Subject
from pumice_sandbox.tasks import in_background

SUBJECT = Subject(POD, Key("default", "p"), "uid-p")


@pytest.fixture
async def recorder(client):
    recorder = EventRecorder(client, "tester")
    async with in_background(recorder.run()):
        yield recorder


async def tallies(cluster, recorder):
    await recorder.flush()
    return sorted((event["message"], event["count"]) for event in await cluster.events("p"))


async def test_repeats_raise_the_count_also_of_an_expired_event(cluster, recorder):
    recorder.normal(SUBJECT, "Waiting", "no room")
    recorder.normal(SUBJECT, "Waiting", "no room")
    assert await tallies(cluster, recorder) == [("no room", 2)]
    recorder.normal(SUBJECT, "Waiting", "no room")
    assert await tallies(cluster, recorder) == [("no room", 3)]
    (event,) = await cluster.events("p")
    await cluster.delete(EVENT, event["metadata"]["name"])
    recorder.normal(SUBJECT, "Waiting", "no room")
    assert await tallies(cluster, recorder) == [("no room", 4)]


async def test_a_repeat_during_the_write_makes_no_second_event(cluster):
    async def repeat_meanwhile(exchange):
        recorder.normal(SUBJECT, "Waiting", "no room")
        await asyncio.sleep(0)
        return await exchange.forward()

    async with FaultProxy(cluster.control_plane) as proxy, Client(load_cluster(proxy.kubeconfig)) as client:
        recorder = EventRecorder(client, "tester")
        proxy.inject(repeat_meanwhile, times=1)
        async with in_background(recorder.run()):
            recorder.normal(SUBJECT, "Waiting", "no room")
            assert await tallies(cluster, recorder) == [("no room", 2)]


async def test_the_longest_name_and_message_of_a_cluster_scoped_object(cluster, recorder):
    name = "q" * 229 + "-" + "q" * 23
    recorder.warning(Subject(QUEUE, Key("", name), "uid-q"), "Odd", "x" * 5000)
    await recorder.flush()
    (event,) = await cluster.events(name)
    assert (event["type"], event["source"], event["message"]) == ("Warning", {"component": "tester"}, "x" * 1024)


async def test_one_object_gets_only_a_burst(cluster, recorder):
    for number in range(40):
        recorder.normal(SUBJECT, "Chatty", str(number))
    assert len(await tallies(cluster, recorder)) == 25


async def test_events_that_cannot_be_written_stop_no_other(cluster, recorder):
    recorder.normal(Subject(POD, Key("absent", "p"), "uid-a"), "Lost", "no such namespace")
    recorder.normal(SUBJECT, "Lost", "not Unicode: \ud800")
    recorder.normal(SUBJECT, "Kept", "fine")
    assert await tallies(cluster, recorder) == [("fine", 1)]


async def test_a_full_queue_drops_the_newest(cluster):
    recorder = EventRecorder(cluster.client, "tester", queue_size=2)
    for message in "abca":
        recorder.normal(SUBJECT, "Chatty", message)
    async with in_background(recorder.run()):
        assert await tallies(cluster, recorder) == [("a", 2), ("b", 1)]


async def test_events_are_written_even_if_other_writes_never_pause(cluster, recorder):
    with cluster.client.writes:
        recorder.normal(SUBJECT, "Late", "but there")
        assert len(await eventually(lambda: cluster.events("p"))) == 1
