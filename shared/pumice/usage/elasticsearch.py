"""Usage of nodes from Metricbeat's documents: one search, with a bucket for each node."""

import time
from urllib.parse import quote

from pumice.api.objects import JsonObject
from pumice.usage.fetching import fetch_json
from pumice.usage.readings import Addresses, NodeUsage, SourceError, amount, node_usage, understanding
from pumice.usage.settings import SourceSettings

_FIELDS = {"cpu": "host.cpu.usage", "mem": "system.memory.actual.used.pct"}
_NODES_PER_SEARCH = 5000
"""Older releases refuse a search with more than 10,000 buckets."""


async def read_nodes(source: SourceSettings, nodes: Addresses, window: float) -> dict[str, NodeUsage]:
    names, now, found = sorted(nodes), time.time(), {}
    for start in range(0, len(names), _NODES_PER_SEARCH):
        search = _search(source.hostname_field, names[start : start + _NODES_PER_SEARCH], window)
        reply = await fetch_json(source, f"/{quote(source.index, safe='*,')}/_search", {}, search)
        with understanding(str(source)):
            if reply.get("timed_out") or reply.get("_shards", {}).get("failed"):
                raise SourceError(f"{source} searched only a part of {source.index}")
            # A pattern that matches no index is answered without aggregations.
            for bucket in reply["aggregations"]["nodes"]["buckets"] if "aggregations" in reply else ():
                cpu, memory = (amount(bucket.get(name, {}).get("value")) for name in _FIELDS)
                if bucket["key"] in nodes and (usage := node_usage(cpu, memory, now)):
                    found[bucket["key"]] = usage
    return found


def _search(field: str, names: list[str], window: float) -> JsonObject:
    since = f"{int(window // 60)}m" if window % 60 == 0 else f"{round(window)}s"
    recent = {"range": {"@timestamp": {"gte": f"now-{since}", "lt": "now"}}}
    averages = {name: {"avg": {"field": measure}} for name, measure in _FIELDS.items()}
    return {
        "size": 0,
        "query": {"bool": {"filter": [recent, {"terms": {field: names}}]}},
        "aggs": {"nodes": {"terms": {"field": field, "size": len(names)}, "aggs": averages}},
    }
