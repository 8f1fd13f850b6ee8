"""The agent's own metrics."""

from prometheus_client import Counter

from pumice.runtime.metrics import LiveMetric

OFFERED = LiveMetric(
    "volcano_agent_oversubscription_resource_quantity",
    "Idle room that the node offers: millicores of cpu, bytes of memory",
    ["node", "resource"],
)
USAGE = LiveMetric("pumice_agent_usage_percent", "Use of the allocatable, as the watermarks see it", ["resource"])
STALL = LiveMetric(
    "pumice_agent_online_stall_percent", "The worst stall of an online pod, less what its limits explain", ["resource"]
)
OFFLINE_LIMIT = LiveMetric(
    "pumice_agent_offline_cpu_limit_millicores", "What offline work is held to: budget or interference", ["cause"]
)
FEATURE = LiveMetric("pumice_agent_feature", "1 for a feature's state: on, off or unsupported", ["feature", "state"])
FAULTS = LiveMetric("pumice_agent_cgroup_faults", "Files and cgroups that could not be read or written")
WRITES = Counter("pumice_agent_cgroup_writes_total", "Values that were written to cgroups", ["feature"])
EVICTIONS = Counter("pumice_agent_evictions_total", "Attempts to evict: evicted or refused", ["cause", "result"])
