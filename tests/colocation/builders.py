import orjson

from pumice.api.colocation_config_map import CONFIG_MAP_KEY, read_config
from pumice.api.colocation_merge import Layer


def config(global_config=None, *entries):
    return read_config(
        {CONFIG_MAP_KEY: orjson.dumps({"globalConfig": global_config or {}, "nodesConfig": entries}).decode()}
    )


def raw_object(name, second=0, namespace="default", **spec):
    metadata = {"name": name, "namespace": namespace, "creationTimestamp": f"2026-01-01T00:00:{second:02}Z"}
    return {"metadata": metadata | {"generation": 1}, "spec": spec}


def layer(name, second=0, namespace="default", **spec):
    return Layer.of(raw_object(name, second, namespace, **spec))


def cpu_marks(high=None, low=None):
    marks = {"evictingCPUHighWatermark": high, "evictingCPULowWatermark": low}
    return {"evictingConfig": {name: mark for name, mark in marks.items() if mark is not None}}


def for_pool(pool, **blocks):
    return {"selector": {"matchLabels": {"pool": pool}}, **blocks}
