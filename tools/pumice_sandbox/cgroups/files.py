"""The text of a cgroup's files, as Linux shows them and as the kubelet first sets them."""

from dataclasses import dataclass

PERIOD_MICROSECONDS = 100_000
V1_NO_MEMORY_LIMIT = 9223372036854771712
MIN_SHARES, MAX_SHARES = 2, 262144


@dataclass(frozen=True)
class Limits:
    """What the kubelet knows of a cgroup. CPU is in millicores and memory in bytes; 0 is none."""

    cpu_request: int = 0
    cpu_limit: int = 0
    memory_limit: int = 0


@dataclass(frozen=True)
class Stall:
    """Percentages over 10, 60 and 300 seconds, and the seconds in all."""

    averages: tuple[float, ...] = (0.0, 0.0, 0.0)
    seconds: float = 0.0


@dataclass(frozen=True)
class Counters:
    cpu_seconds: float = 0.0
    busy_seconds: float = 0.0  # for which it wanted CPU under a quota
    throttling_seconds: float = 0.0  # for which that quota was too small
    withheld_cpu_seconds: float = 0.0
    memory: int = 0
    cpu_stall: Stall = Stall()
    memory_stall: Stall = Stall()


def weight_file(version: int, cpu_request: int) -> dict[str, str]:
    shares = min(max(cpu_request * 1024 // 1000, MIN_SHARES), MAX_SHARES)
    if version == 1:
        return {"cpu.shares": str(shares)}
    return {"cpu.weight": str(1 + (shares - MIN_SHARES) * 9999 // (MAX_SHARES - MIN_SHARES))}


def control_files(version: int, limits: Limits) -> dict[str, str]:
    """Those of Linux 5.15 or later, without any vendor's additions."""
    quota = limits.cpu_limit and max(limits.cpu_limit * PERIOD_MICROSECONDS // 1000, 1000)
    common = {**weight_file(version, limits.cpu_request), "cpu.idle": "0"}
    if version == 1:
        return {
            **common,
            "cpu.cfs_period_us": str(PERIOD_MICROSECONDS),
            "cpu.cfs_quota_us": str(quota or -1),
            "cpu.cfs_burst_us": "0",
            "memory.limit_in_bytes": str(limits.memory_limit or V1_NO_MEMORY_LIMIT),
            "net_cls.classid": "0",
        }
    return {
        **common,
        "cgroup.controllers": "cpu memory",
        "cpu.max": f"{quota or 'max'} {PERIOD_MICROSECONDS}",
        "cpu.max.burst": "0",
        "memory.max": str(limits.memory_limit or "max"),
        "memory.high": "max",
        "memory.low": "0",
        "memory.min": "0",
    }


def counter_files(version: int, counters: Counters) -> dict[str, str]:
    """All memory is anonymous. Only v2 has pressure-stall files."""
    periods = {
        "nr_periods": _microseconds(counters.busy_seconds) // PERIOD_MICROSECONDS,
        "nr_throttled": _microseconds(counters.throttling_seconds) // PERIOD_MICROSECONDS,
    }
    used, withheld = _microseconds(counters.cpu_seconds), _microseconds(counters.withheld_cpu_seconds)
    if version == 1:
        own = {"cache": 0, "rss": counters.memory, "swap": 0, "inactive_file": 0}
        return {
            "cpuacct.usage": str(used * 1000),
            "cpu.stat": _table(**periods, throttled_time=withheld * 1000),
            "memory.usage_in_bytes": str(counters.memory),
            "memory.stat": _table(**own, **{f"total_{name}": amount for name, amount in own.items()}),
        }
    unused = "file kernel kernel_stack pagetables percpu sock vmalloc shmem inactive_file active_file slab"
    return {
        "cpu.stat": _table(usage_usec=used, user_usec=used, system_usec=0, **periods, throttled_usec=withheld),
        "cpu.pressure": _pressure(counters.cpu_stall),
        "memory.current": str(counters.memory),
        "memory.stat": _table(anon=counters.memory, **dict.fromkeys(unused.split(), 0)),
        "memory.pressure": _pressure(counters.memory_stall),
    }


def _microseconds(seconds: float) -> int:
    return round(seconds * 1e6)


def _table(**rows: int) -> str:
    return "\n".join(f"{name} {amount}" for name, amount in rows.items())


def _pressure(stall: Stall) -> str:
    line = "avg10={:.2f} avg60={:.2f} avg300={:.2f} total={}"
    return f"some {line.format(*stall.averages, _microseconds(stall.seconds))}\nfull {line.format(0, 0, 0, 0)}"
