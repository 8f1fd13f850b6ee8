"""The sources against servers that answer in their formats, well and badly. e2e/test_usage.py has a real Prometheus."""

import asyncio
import base64
import time
from contextlib import asynccontextmanager, nullcontext

import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer

from pumice.api.objects import Key, format_time
from pumice.kube.errors import Forbidden
from pumice.usage import fetching, sources
from pumice.usage.instances import by_node
from pumice.usage.readings import SourceError
from pumice.usage.settings import parse_source
from pumice.usage.sources import node_usage, pod_usage

NODES = {"a": ("10.0.0.1", "shared"), "b": ("fd00::2", "shared")}
ADAPTER = parse_source({"type": "prometheus_adaptor"})

INSTANCES = {
    "a name": ({"a": 1, "stranger": 2}, {"a": 1}),
    "a port": ({"a:9100": 1}, {"a": 1}),
    "an address": ({"10.0.0.1:9100": 1, "[fd00::2]:9100": 2}, {"a": 1, "b": 2}),
    "a bare IPv6 address": ({"fd00::2": 1}, {"b": 1}),
    "an address of two nodes": ({"shared:9100": 1}, {}),
    "the closest spelling": ({"10.0.0.1": 3, "a": 1, "a:9100": 2}, {"a": 1}),
    "two exporters": ({"a:9100": 2, "a:9101": 1}, {"a": 2}),
}


@pytest.mark.parametrize(("series", "found"), INSTANCES.values(), ids=list(INSTANCES))
def test_instances(series, found):
    assert by_node(series.items(), NODES) == found


@asynccontextmanager
async def serving(answer, kind="prometheus", **metrics):
    async with RawTestServer(answer, host="127.0.0.1") as server:
        yield parse_source({"type": kind, "address": f"http://me:hunter2@127.0.0.1:{server.port}/under/", **metrics})


def figures(found):
    return {name: (usage.cpu, usage.memory) for name, usage in found.items()}


async def test_prometheus_is_asked_twice_and_nonsense_is_absent():
    cpu = {
        "fine": "50",
        "idle": "0",
        "full": "101",
        "nan": "NaN",
        "inf": "+Inf",
        "low": "-9",
        "high": "400",
        "half": "1",
    }
    asked = []

    async def answer(request):
        asked.append(request.path)
        values = cpu if "cpu" in request.query["query"] else dict.fromkeys(cpu.keys() - {"half"}, "25")
        return vector(*values.items())

    async with serving(answer) as source:
        found = await node_usage(source, None, dict.fromkeys([*cpu, "silent"], ()), 600, or_one_by_one=True)
    assert figures(found) == {"fine": (0.5, 0.25), "idle": (0, 0.25), "full": (1, 0.25)}
    assert asked == ["/under/api/v1/query"] * 2


FAILURES = {
    "a refusal": (lambda: web.Response(status=401, text="hunter2"), "HTTP status 401"),
    "a redirect": (lambda: web.Response(status=302, headers={"Location": "/login"}), "HTTP status 302"),
    "a page": (lambda: web.Response(text="<html>hunter2"), "is not JSON"),
    "other JSON": (lambda: web.json_response(["hunter2"]), "does not have the expected form"),
    "too much": (lambda: web.Response(text=" " * 2000), "is larger than"),
    "silence": (None, "did not answer within"),
}


@pytest.mark.parametrize("kind", ["prometheus", "elasticsearch"])
@pytest.mark.parametrize(("reply", "cause"), FAILURES.values(), ids=list(FAILURES))
async def test_a_failure_names_its_cause_and_no_password(kind, reply, cause, monkeypatch):
    monkeypatch.setattr(fetching, "MOST_BYTES", 1000)
    monkeypatch.setattr(sources, "TIMEOUT_SECONDS", 60 if reply else 0.05)
    done = asyncio.Event()

    async def answer(_):
        if reply is None:
            await done.wait()
        return reply() if reply else web.Response()

    async with serving(answer, kind) as source:
        with pytest.raises(SourceError, match=cause) as failure:
            await node_usage(source, None, NODES, 600)
        done.set()
    assert "hunter2" not in str(failure.value)


async def test_elasticsearch_is_searched_once_for_all_nodes():
    asked = []

    async def answer(request):
        asked.append((request.path, request.headers["Authorization"], await request.json()))
        buckets = [
            {"key": name, "cpu": {"value": cpu}, "mem": {"value": 0.5}} for name, cpu in (("a", 0.25), ("b", None))
        ]
        return web.json_response({"aggregations": {"nodes": {"buckets": buckets}}})

    given = {"username": "beat", "password": "secret", "hostnameFieldName": "host.name"}
    async with serving(answer, "elasticsearch", **{f"elasticsearch.{k}": v for k, v in given.items()}) as source:
        assert figures(await node_usage(source, None, NODES, 600)) == {"a": (0.25, 0.5)}
    [(path, login, search)] = asked
    assert (path, login) == ("/under/metricbeat-*/_search", f"Basic {base64.b64encode(b'beat:secret').decode()}")
    assert search["query"]["bool"]["filter"] == [
        {"range": {"@timestamp": {"gte": "now-10m", "lt": "now"}}},
        {"terms": {"host.name": ["a", "b"]}},
    ]
    fields = [each["avg"]["field"] for each in search["aggs"]["nodes"]["aggs"].values()]
    assert fields == ["host.cpu.usage", "system.memory.actual.used.pct"]


def vector(*series):
    result = [{"metric": {"instance": name}, "value": [0, value]} for name, value in series]
    return web.json_response({"status": "success", "data": {"result": result}})


@pytest.mark.parametrize("to_all", [vector, lambda: web.Response(status=422)], ids=["nothing", "too many samples"])
async def test_a_prometheus_that_does_not_answer_for_all_nodes_is_asked_volcanos_queries(to_all):
    known = {
        "avg_over_time(clamp_min(100 - (avg by (instance) "
        '(rate(node_cpu_seconds_total{mode="idle",instance="a"}[5m])) * 100), 0)[10m:30s])': "90",
        '100*avg_over_time(((1-node_memory_MemAvailable_bytes{instance="a"}'
        '/node_memory_MemTotal_bytes{instance="a"}))[10m:30s])': "25",
    }

    async def answer(request):
        query = request.query["query"]
        if 'instance="b"' in query:
            return web.Response(status=500)
        return vector(("a", known[query])) if query in known else vector() if "instance=" in query else to_all()

    async with serving(answer) as source:
        found = await node_usage(source, None, dict.fromkeys("abc", ()), 600, or_one_by_one=True)
    assert figures(found) == {"a": (0.9, 0.25)}


async def test_an_elasticsearch_that_cannot_group_by_the_host_name_is_searched_for_each_node():
    async def answer(request):
        search = await request.json()
        if "nodes" in search["aggs"]:  # as with a field of the type text
            return web.Response(status=400)
        is_known = {"term": {"host.hostname": "a"}} in search["query"]["bool"]["filter"]
        values = {"host.cpu.usage": 0.9, "system.memory.actual.used.pct": 0.25} if is_known else {}
        averages = {name: {"value": values.get(each["avg"]["field"])} for name, each in search["aggs"].items()}
        return web.json_response({"aggregations": averages})

    async with serving(answer, "elasticsearch") as source:
        assert figures(await node_usage(source, None, NODES, 600, or_one_by_one=True)) == {"a": (0.9, 0.25)}


@pytest.mark.parametrize("status", [200, 503])
async def test_a_source_that_knows_no_node_is_not_asked_about_each(status):
    asked = []

    async def answer(request):
        asked.append(request)
        return vector() if status == 200 else web.Response(status=status)

    async with serving(answer) as source:
        with nullcontext() if status == 200 else pytest.raises(SourceError, match="HTTP status 503"):
            assert not await node_usage(source, None, {f"n{i}": () for i in range(5000)}, 600, or_one_by_one=True)
    assert len(asked) < 50


class Api:
    def __init__(self, items):
        self.items = items

    async def request(self, *_):
        if isinstance(self.items, Exception):
            raise self.items
        return {"items": self.items}


async def test_an_adapters_garbled_item_is_skipped_alone_and_its_time_is_kept():
    def item(name, value, age):
        return {"describedObject": {"name": name}, "value": value, "timestamp": format_time(time.time() - age)}

    items = [item("a", "250m", 100), item("b", "much", 0), item("c", "1", -999), item("d", "-1", 0), None]
    found = await node_usage(ADAPTER, Api(items), dict.fromkeys("abcd", ()), 600)
    assert figures(found) == {"a": (0.25, 0.25), "c": (1, 1)}
    assert found["a"].time + 100 <= time.time()
    assert found["c"].time <= time.time()
    with pytest.raises(SourceError, match="cannot read node_cpu_usage_avg from the custom metrics API: no right"):
        await node_usage(ADAPTER, Api(Forbidden(403, message="no right")), NODES, 600)


async def test_the_containers_of_a_pod_are_summed():
    def item(namespace, *containers):
        usages = [{"usage": {"cpu": cpu, "memory": memory}} for cpu, memory in containers]
        return {"metadata": {"namespace": namespace, "name": "p"}, "containers": usages}

    items = [item("a", ("1", "1Ki"), ("500000000n", "1Ki")), item("b", ("1m", "1")), item("c"), item("d", ("?", "1"))]
    assert await pod_usage(ADAPTER, Api(items), 120) == {Key("a", "p"): (1500, 2048), Key("b", "p"): (1, 1)}
