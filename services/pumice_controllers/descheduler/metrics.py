"""The descheduler's metrics."""

from prometheus_client import Counter, Gauge

from pumice.runtime.metrics import LEADER_REGISTRY, LiveMetric
from pumice_controllers.descheduler.policy import FREE_NODES, LOAD_AWARE

EVICTIONS = Counter(
    "pumice_descheduler_evictions_total",
    "Pods that a strategy chose: evicted, dry_run, refused or error",
    ["strategy", "result"],
    registry=LEADER_REGISTRY,
)
PASSES = Counter(
    "pumice_descheduler_passes_total",
    "Passes of each strategy: success or error",
    ["strategy", "result"],
    registry=LEADER_REGISTRY,
)
LAST_PASS = Gauge(
    "pumice_descheduler_last_pass_timestamp_seconds", "When the last pass ended", registry=LEADER_REGISTRY
)
NODES = LiveMetric(
    "pumice_descheduler_nodes", "Nodes in the last pass: hot, cold, moderate or no_data", ["profile", "state"]
)
SPARED = LiveMetric(
    "pumice_descheduler_spared_pods",
    "Pods that the last pass looked at and left where they are",
    ["profile", "strategy", "reason"],
)
HELD_NODES = LiveMetric("pumice_descheduler_held_nodes", "Nodes that are tainted to keep them for a gang")

# So that the first eviction and the first error show as an increase.
for _strategy in (LOAD_AWARE, FREE_NODES):
    for _result in ("evicted", "dry_run", "refused", "error"):
        EVICTIONS.labels(_strategy, _result)
    for _result in ("success", "error"):
        PASSES.labels(_strategy, _result)
