"""What the agent reads outside the cgroups. Every method raises CgroupError."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

from pumice_agent.cgroups.layout import CgroupError, Missing

_MOST_BYTES = 2**20
_NANOSECONDS_PER_TICK = 10**9 // os.sysconf("SC_CLK_TCK")
_CPU_LINE = re.compile(r"^cpu((?: +[0-9]{1,20}){4,})", re.MULTILINE)
_IDLE_COLUMNS, _COLUMNS = (3, 4), 8  # those after these count guests, whose time the first two include
_POLICY = re.compile(r'"policyName"\s*:\s*"([^"]*)"')


@dataclass(frozen=True)
class HostFiles:
    proc_stat: Path
    meminfo: Path
    cpu_manager_state: Path

    def busy_nanoseconds(self) -> int:
        ticks = _find(self.proc_stat, _CPU_LINE).split()[:_COLUMNS]
        return sum(int(each) for index, each in enumerate(ticks) if index not in _IDLE_COLUMNS) * _NANOSECONDS_PER_TICK

    def memory_in_use(self) -> int:
        total, available = (
            int(_find(self.meminfo, re.compile(rf"^{name}: +([0-9]{{1,20}}) kB", re.MULTILINE)))
            for name in ("MemTotal", "MemAvailable")
        )
        if available > total:
            raise CgroupError(f"{self.meminfo} is garbled")
        return (total - available) * 1024

    def pins_cpus(self) -> bool:
        """Whether the kubelet's CPU manager gives Guaranteed pods cores of their own."""
        try:
            return _find(self.cpu_manager_state, _POLICY) not in ("", "none")
        except Missing:
            return False


def _find(path: Path, pattern: re.Pattern[str]) -> str:
    try:
        with path.open(encoding="ascii", errors="replace") as file:
            match = pattern.search(file.read(_MOST_BYTES))
    except FileNotFoundError:
        raise Missing(f"{path} is missing") from None
    except OSError as error:
        raise CgroupError(f"cannot read {path}: {error.strerror}") from None
    if not match:
        raise CgroupError(f"{path} is garbled")
    return match[1]
