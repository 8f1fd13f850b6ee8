import itertools
import random
from collections import deque

import pytest
from pydantic import BaseModel

from pumice.api.objects import Key
from pumice.kube.errors import Gone
from pumice.kube.store import Store

A, B = Key("", "a"), Key("", "b")


def raw(name, value, version=1, uid="u"):
    return {"metadata": {"name": name, "uid": uid, "resourceVersion": str(version)}, "value": value}


def value_of(raw):
    return raw["value"]


async def pages(*lists):
    for page in lists:
        if isinstance(page, Exception):
            raise page
        yield page


async def test_a_list_that_fails_halfway_changes_nothing():
    store = Store(value_of)
    store.put(raw("a", 1))
    with pytest.raises(Gone):
        await store.replace(pages([raw("a", 2, version=2), raw("b", 2)], Gone(410)))
    assert dict(store.items()) == {A: 1}


def test_a_failing_handler_stops_no_other():
    store, told = Store(value_of), []
    store.subscribe(lambda *_: 1 / 0)
    store.subscribe(lambda *change: told.append(change))
    store.put(raw("a", 1))
    assert told == [(A, None, 1)]


def test_an_unreadable_object_is_reported_once_without_its_contents():
    class Model(BaseModel):
        value: int

    store, reports = Store(Model.model_validate), []
    store.on_unreadable = reports.append
    store.put(raw("a", "hunter2"))
    store.put(raw("a", "hunter2", version=2))
    (report,) = reports
    assert report.error.startswith("value: ")
    assert "hunter2" not in report.error


def test_values_too_deep_to_compare_count_as_changed():
    store = Store(value_of)
    for version in (1, 2):
        value = []
        for _ in range(5000):
            value = [value]
        store.put(raw("a", value, version))
    assert store.entry(A).version == "2"


def project(raw):
    return None if raw["value"] == "ignored" else (raw["metadata"]["uid"], int(raw["value"]))


def index_keys(value):
    return [value[1] % 2, value[1] % 3]


class World:
    """A server, a watch and responses that lag behind it, and the newest version of each object that was heard of."""

    def __init__(self, seed):
        self.random, self.versions = random.Random(seed), itertools.count(1)
        self.server, self.watch, self.responses = {}, deque(), []
        self.heard, self.told = {}, {}
        self.store = Store(project)
        self.index = self.store.index(index_keys)
        self.notices = []
        self.store.subscribe(lambda *change: self.notices.append(change))

    def write(self, key):
        version = next(self.versions)
        uid = self.server[key]["metadata"]["uid"] if key in self.server else f"uid-{version}"
        self.server[key] = raw(key.name, self.random.choice([0, 1, 2, 3, 0, 1, "ignored", "broken"]), version, uid)
        self.watch.append((self.store.put, self.server[key]))
        return self.server[key]

    def hear(self, heard):
        known = self.heard.get(Key.of(heard), heard)
        self.heard[Key.of(heard)] = max(heard, known, key=lambda each: int(each["metadata"]["resourceVersion"]))

    def someone_writes(self):
        self.write(self.random.choice([A, B]))

    def someone_deletes(self):
        if gone := self.server.pop(self.random.choice([A, B]), None):
            self.watch.append((self.store.remove, gone))

    def we_write(self):
        base = self.store.entry(self.random.choice([A, B]))
        if base and base.key in self.server and self.server[base.key]["metadata"]["resourceVersion"] == base.version:
            self.responses.append((base, self.write(base.key)))

    def a_response_arrives(self):
        if self.responses:
            base, written = self.responses.pop(self.random.randrange(len(self.responses)))
            self.store.advance(base, written)
            if base.key in self.heard:
                self.hear(written)

    def an_event_arrives(self):
        if self.watch:
            apply, changed = self.watch.popleft()
            apply(changed)
            if apply == self.store.put:
                self.hear(changed)
            else:
                del self.heard[Key.of(changed)]

    async def relist(self):
        snapshot = dict(self.server)
        self.watch.clear()

        async def slow_pages():
            for listed in snapshot.values():
                yield [listed]
                for _ in range(self.random.randrange(4)):
                    self.random.choice([self.someone_writes, self.we_write, self.a_response_arrives])()

        await self.store.replace(slow_pages())
        self.heard = {key: known for key, known in self.heard.items() if key in snapshot}
        for listed in snapshot.values():
            self.hear(listed)

    def check(self):
        want = {key: project(heard) for key, heard in self.heard.items() if isinstance(heard["value"], int)}
        assert dict(self.store.items()) == want
        assert set(self.store.unreadable) == {key for key, heard in self.heard.items() if heard["value"] == "broken"}
        for number in range(3):
            members = {key: value for key, value in want.items() if number in index_keys(value)}
            assert dict(zip(self.index.keys(number), self.index[number], strict=True)) == members
            assert self.index.count(number) == len(members)
        for key, old, new in self.notices:
            assert self.told.get(key) == old != new
            assert old is None or new is None or old[0] == new[0], "a namesake must be a delete and an add"
            self.told[key] = new
        self.notices.clear()
        assert {key: value for key, value in self.told.items() if value} == want


async def test_after_any_history_the_store_holds_the_newest_that_it_has_heard_of():
    for seed in range(300):
        world = World(seed)
        steps = [world.someone_writes, world.someone_deletes, *[world.we_write, world.a_response_arrives] * 2]
        for _ in range(100):
            if world.random.random() < 0.1:
                await world.relist()
            else:
                world.random.choice([*steps, *[world.an_event_arrives] * 3])()
            world.check()
        while world.watch:
            world.an_event_arrives()
        world.check()
        assert world.heard == world.server
