"""What a soak prints, and what it leaves behind when it fails."""

import json
import time
from collections import Counter
from contextlib import suppress

from e2e.chaos import checks
from e2e.chaos.storm import FAULTS
from pumice.api.kinds import JOB, POD, POD_GROUP
from pumice.api.objects import format_micro_time
from pumice.kube.errors import KubeError


def progress(soak):
    history = soak.workload.history
    waiting = sum(not pod.node for pod in history.present.values())
    return (
        f"{soak.part}: {soak.workload.ended.total()} plans done, {history.pods_created.total()} pods created, "
        f"{waiting} unbound; {soak.storm.strikes.total()} faults over, {soak.storm.in_force} in force"
    )


def summary(soak):
    storm, history, referee, replicas = soak.storm, soak.workload.history, soak.referee, soak.stage.replicas
    yield f"\n{'Fault':<46}{'strikes':>8}{'hits':>8}"
    for name in FAULTS:
        yield f"{name:<46}{storm.strikes[name]:>8}{storm.hits[name]:>8}"

    yield f"\n{'Replica':<16}{'lives':>6}{'leases lost':>13}{'requests':>10}{'most MiB':>10}  growth in its last life"
    for replica in replicas:
        most = max((size for life in replica.lives for _, size in life.sizes), default=0) / checks.MIB
        grown = checks.growth(replica.lives[-1]) if replica.lives else None
        growth = "too short to tell" if grown is None else f"{grown / checks.MIB:+.2f} MiB"
        counts = f"{len(replica.lives):>6}{replica.leases_lost:>13}{len(replica.proxy.seen()):>10}"
        yield f"{replica.name:<16}{counts}{most:>10.0f}  {growth}"

    yield f"\nWork: {_listing(soak.workload.ended)}"
    yield f"Jobs: {_listing(Counter(job.phase for job in history.jobs.values()))}"
    yield f"Pods: {history.pods_created.total()} created under {len(history.pods_created)} names"
    yield f"Longest that a gang was partly bound: {referee.longest_partly_bound:.1f} calm seconds"
    yield f"Revisions replayed after restarts of the API server: {sum(each.replayed for each in referee.observers)}"


def _listing(counts):
    return ", ".join(f"{count} {name}" for name, count in counts.most_common())


async def keep_evidence(soak, folder):
    """Beside the logs: every observed change, each replica's requests and sizes, and the objects as they are now."""
    (folder / "changes.log").write_text("\n".join(soak.referee.changes))
    to_wall_time = time.time() - time.monotonic()
    for replica in soak.stage.replicas:
        lines = (
            f"{format_micro_time(each.at + to_wall_time)} {each.status} {each.method} {each.path} {each.query or ''}"
            for each in replica.proxy.seen()
        )
        (folder / f"requests-{replica.name}.log").write_text("\n".join(lines))
        (folder / f"sizes-{replica.name}.json").write_text(json.dumps([life.sizes for life in replica.lives]))
    for kind in (JOB, POD_GROUP, POD):
        with suppress(KubeError):
            (folder / f"{kind.plural}.json").write_text(json.dumps(await soak.stage.client.list(kind), indent=1))
