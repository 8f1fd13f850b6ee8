"""How calls to extenders go."""

from prometheus_client import Counter, Histogram

from pumice.runtime.metrics import LEADER_REGISTRY

CALLS = Counter(
    "pumice_extender_calls",
    "Calls to extenders; result is ok, error or timeout",
    ["extender", "verb", "result"],
    registry=LEADER_REGISTRY,
)
SECONDS = Histogram(
    "pumice_extender_call_duration_seconds",
    "Time that an extender took to answer or to fail",
    ["extender", "verb"],
    registry=LEADER_REGISTRY,
    buckets=(0.001, 0.005, 0.025, 0.1, 0.25, 1, 5),
)
