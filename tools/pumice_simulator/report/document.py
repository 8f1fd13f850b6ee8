"""A comparison as plain data, for `-o json` and `-o yaml`. Times are seconds; cpu is in cores and memory in bytes."""

from dataclasses import asdict

from pumice.api.objects import JsonObject, format_time
from pumice_scheduler.engine.resources import CPU
from pumice_simulator.history import History, JobRecord
from pumice_simulator.report.card_use import CardUse, Fractions
from pumice_simulator.report.evictions import Evictions
from pumice_simulator.report.figures import Comparison, Run
from pumice_simulator.report.spans import Spans, Spread
from pumice_simulator.report.steps import Window
from pumice_simulator.report.waits import GANG_SIZES, Waits, started_before, wait_of


def as_document(comparison: Comparison) -> JsonObject:
    window = comparison.window
    return {
        "start": format_time(window.start),
        "end": format_time(window.end),
        "seconds": _rounded(window.length),
        "runs": [_run(run, window) for run in comparison.runs],
        "pods": _pods(comparison.runs[0].history),
    }


def _pods(history: History) -> list[JsonObject]:
    """The last life of each pod."""
    last = {pod.key: pod for pod in history.pods}
    return [
        {
            "name": pod.key.name,
            "namespace": pod.key.namespace,
            "node": pod.node,
            "annotations": dict(pod.annotations),
            "started": _since(pod.started, history.start),
            "ended": _since(pod.ended, history.start),
            "outcome": pod.outcome or None,
        }
        for pod in last.values()
    ]


def _run(run: Run, window: Window) -> JsonObject:
    sizes = run.waits_by_gang_size
    return {
        "configuration": run.name,
        "outcomes": asdict(run.outcomes),
        "makespan": _rounded(run.makespan),
        "waits": {
            "overall": _waits(run.waits) if run.waits else None,
            "byQueue": {queue: _waits(each) for queue, each in sorted(run.waits_by_queue.items())},
            "byGangSize": {size: _waits(sizes[size]) for size in GANG_SIZES if size in sizes},
        },
        "utilisation": {
            resource: {
                "allocatable": _amount(resource, each.allocatable.last(window)),
                "mean": _rounded(each.mean),
                "whileJobsWaited": _rounded(each.while_jobs_waited),
                "peak": _rounded(each.peak),
                "atEnd": _rounded(each.at_end),
            }
            for resource, each in run.utilisation.items()
        },
        "fairness": {
            "index": _rounded(run.fairness),
            "queues": {
                queue: {
                    "resource": share.resource,
                    "basis": share.basis,
                    "meanUsed": _amount(share.resource, share.used.mean(window)),
                    "meanDue": _amount(share.resource, share.due.mean(window)),
                    "received": _rounded(share.received),
                }
                for queue, share in run.shares.items()
            },
        },
        "evictions": _evictions(run.evictions, window),
        **({"topology": _topology(run.spans)} if run.spans else {}),
        **({"sharedCards": {kind: _cards(use) for kind, use in run.cards.items()}} if run.cards else {}),
        "jobs": [_job(job, window) | _span(job, run.spans) for job in run.history.jobs],
        "notes": run.history.notes,
    }


def _topology(spans: Spans) -> JsonObject:
    def figures(spread: Spread) -> JsonObject:
        return {"jobs": spread.jobs, "leafSwitches": {"mean": _rounded(spread.mean_leaves), "max": spread.most_leaves}}

    return {
        "overall": figures(spans.overall) if spans.overall else None,
        "inOneLeaf": _rounded(spans.in_one_leaf),
        "byTier": [
            {"tier": tier, "tierName": None if tier is None else spans.tier_names.get(tier), **figures(spread)}
            for tier, spread in spans.by_tier.items()
        ],
    }


def _span(job: JobRecord, spans: Spans | None) -> JsonObject:
    if spans is None:
        return {}
    _, domain, leaves = spans.of_jobs.get(job, (0, None, None))
    return {"domain": domain and domain.name, "tier": domain and domain.tier, "leafSwitches": leaves}


def _cards(use: CardUse) -> JsonObject:
    def figures(each: Fractions) -> JsonObject:
        return {"mean": _rounded(each.mean), "peak": _rounded(each.peak), "atEnd": _rounded(each.at_end)}

    return {"cards": use.cards, "allocated": figures(use.allocated), "occupied": figures(use.occupied)}


def _waits(waits: Waits) -> JsonObject:
    figures = {"mean": waits.mean, "median": waits.median, "p95": waits.p95, "max": waits.max}
    return {"jobs": waits.jobs, "neverStarted": waits.never_started} | {
        name: {"seconds": _rounded(wait.seconds), "atLeast": wait.at_least} for name, wait in figures.items()
    }


def _evictions(evictions: Evictions, window: Window) -> JsonObject:
    return {
        "pods": evictions.pods,
        "jobs": evictions.jobs,
        "workLost": {resource: _amount(resource, lost) for resource, lost in evictions.work_lost.items()},
        "waitedAgain": _rounded(evictions.waited_again),
        "incidents": [
            {
                "at": _since(each.at, window.start),
                "victim": str(each.victim.key) if each.victim else None,
                "beneficiary": str(each.beneficiary.key) if each.beneficiary else None,
                "why": each.why,
                "pods": each.pods,
            }
            for each in evictions.incidents
        ],
    }


def _job(job: JobRecord, window: Window) -> JsonObject:
    has_wait = job.started is not None and not started_before(job, window)
    return {
        "name": job.key.name,
        "namespace": job.key.namespace,
        "kind": job.kind,
        "owner": job.owner or None,
        "queue": job.queue,
        "minAvailable": job.min_available,
        "arrived": _since(job.arrived, window.start),
        "started": _since(job.started, window.start),
        "ended": _since(job.ended, window.start),
        "wait": _rounded(wait_of(job, window).seconds) if has_wait else None,
        "phase": job.phase,
        "reason": job.reason or None,
    }


def _since(time: float | None, start: float) -> float | None:
    return None if time is None else _rounded(time - start)


def _amount(resource: str, count: float) -> float | None:
    return _rounded(count / 1000 if resource == CPU else count)


def _rounded(number: float | None) -> float | None:
    return None if number is None else round(float(number), 4)
