"""How much CPU the besteffort class may use, in millicores."""

from pumice.api.colocation_blocks import CpuThrottling


def next_budget(last: int | None, allocatable: int, online: int | None, config: CpuThrottling) -> int | None:
    """It falls at once and grows slowly. Without a measurement it stays."""
    if online is None:
        return last
    target = max(allocatable * config.cpu_throttling_threshold // 100 - online, 0)
    if not last:
        return target
    # The whole distance is judged, not the step, or a jitter limit above the recovery limit would stop all growth.
    if abs(target - last) * 100 < last * config.cpu_jitter_limit_percent:
        return last
    return min(target, last + max(last * config.cpu_recover_limit_percent // 100, 1))
