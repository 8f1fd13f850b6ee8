"""What the cache keeps up one change at a time equals what would be worked out afresh."""

import random

import pytest

from pumice.api import kinds
from pumice.api.eviction import LAST_EVICTION
from pumice.api.objects import Key, format_time
from pumice_dashboard.cache import evictions
from pumice_insight.jobs import job_rows
from pumice_insight.reading import KINDS
from pumice_sandbox.builders import manifest, pod, pod_group
from pumice_scheduler.engine.resources import add
from tests.dashboard.support import START, Reader, Site, filled_cache, job_and_group, stored


def everything(listing):
    return listing.oldest(listing.having("", None), len(listing))


@pytest.mark.parametrize("seed", range(5))
async def test_job_rows_are_those_of_the_command_line(seed):
    dice, cache = random.Random(seed), await filled_cache()
    for _ in range(200):
        made, group = job_and_group(dice.choice("abc"), dice.choice("xy"), phase=dice.choice(["Pending", "Running"]))
        if dice.random() < 0.2:
            made["metadata"]["uid"] = "a namesake"
        lone = stored(pod_group("lone", 1, minResources={"cpu": "3"}))
        choices = [(kinds.JOB, made), (kinds.VOLCANO_JOB, made), (kinds.POD_GROUP, group), (kinds.POD_GROUP, lone)]
        kind, raw = dice.choice(choices)
        store = cache.stores[kind]
        dice.choice([store.put, store.put, store.remove])(raw | {"kind": kind.kind})

        rows, wanted = job_rows(cache.snapshot(KINDS)), {}
        assert {(row.kind, row.key): row for row in everything(cache.jobs.jobs)} == {(r.kind, r.key): r for r in rows}
        for row in rows:
            if row.waiting and row.requests:
                add(wanted.setdefault((row.kind, row.key.namespace), {}), row.requests)
        assert cache.jobs.wanted == wanted


async def test_a_pod_holds_room_from_its_binding_to_its_end():
    cache, held = await filled_cache(), []
    for fields, phase in [({}, "Pending"), ({"nodeName": "n"}, "Running"), ({"nodeName": "n"}, "Succeeded")]:
        cache.stores[kinds.POD].put(stored(pod("p", cpu=2, **fields), phase=phase))
        held.append({node: dict(tally) for node, tally in cache.pods.held_on_node.items()})
    assert held == [{}, {"n": {"cpu": 2000, "pods": 1}}, {}]


CAUSE = "reclaim for PodGroup rich/winner-group"


def noted(at=0, text=None, namespace="poor"):
    _, group = job_and_group("loser", namespace, "low")
    group["metadata"]["annotations"] = {LAST_EVICTION: text or f"{format_time(START + at)} {CAUSE}"}
    return kinds.POD_GROUP, group


def told(at=1, count=1, namespace="poor"):
    subject = {"kind": "PodGroup", "namespace": "poor", "name": "loser-group"}
    fields = {"reason": "Evict", "message": f"{CAUSE}: evicted 2 pods (w-0, w-1)", "count": count}
    event = manifest(kinds.EVENT, "e", namespace=namespace, involvedObject=subject, **fields)
    return kinds.EVENT, stored(event | {"lastTimestamp": format_time(START + at)})


async def cache_after(*changes):
    cache = await filled_cache(*job_and_group("loser", "poor", "low"), *job_and_group("winner", "rich", "high"))
    for kind, raw in changes:
        cache.feeds[kind].put(raw)
    return cache


HISTORIES = {
    "a note and then its event are one eviction": ([noted(), told()], [2]),
    "so are an event and then its note": ([told(), noted()], [2]),
    "a note alone names no pods": ([noted()], [0]),
    "a note that is seen again is not counted again": ([noted(), told(), noted()], [2]),
    "the same loss once more is another": ([noted(), told(), noted(100), told(101, count=2)], [2, 2]),
    "a note that makes no sense is skipped": ([noted(text="yesterday <b>")], []),
    "an event from another namespace is not believed": ([told(namespace="rich")], []),
}


@pytest.mark.parametrize(("changes", "pods"), HISTORIES.values(), ids=list(HISTORIES))
async def test_evictions(changes, pods):
    rows = everything((await cache_after(*changes)).evictions.rows)
    assert [row.pods for row in rows] == pods
    for row in rows:
        assert (row.victim.job, row.victim.queue) == (Key("poor", "loser"), "low")
        assert (row.why, row.beneficiary.job, row.beneficiary.queue) == ("reclaim", Key("rich", "winner"), "high")


async def test_only_the_latest_evictions_are_kept(monkeypatch):
    monkeypatch.setattr(evictions, "KEPT", 2)
    cache = await cache_after(noted(0), noted(100), noted(200))
    assert [row.time - START for row in everything(cache.evictions.rows)] == [100, 200]


async def test_one_namespace_cannot_push_out_the_evictions_of_others(monkeypatch):
    monkeypatch.setattr(evictions, "KEPT", 3)
    cache = await cache_after(noted(0, namespace="quiet"), *(noted(at) for at in (100, 200, 300, 400)))
    assert [row.time - START for row in everything(cache.evictions.rows)] == [0, 300, 400]


SIDES = {
    "the victim's": ("poor", "", {"loser", "/low", "w-0", "reclaim"}),
    "the beneficiary's": ("rich", "", {"winner", "/high", "reclaim"}),
    "neither": ("other", "", set()),
    "the hidden side's queue cannot be guessed": ("poor", "?queue=high", set()),
}


@pytest.mark.parametrize(("namespace", "query", "shown"), SIDES.values(), ids=list(SIDES))
async def test_an_eviction_shows_only_the_side_that_the_viewer_may_see(namespace, query, shown):
    text = await Site(await cache_after(noted(), told())).text(f"/evictions{query}", Reader(namespace))
    assert {word for word in ("loser", "winner", "/low", "/high", "w-0", "reclaim") if word in text} == shown
