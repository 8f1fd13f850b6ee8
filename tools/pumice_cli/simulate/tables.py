"""The figures in detail, as tables that the terminal and the page both show."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from pumice_cli.simulate.wording import (
    CARD_MEASURES,
    NOTHING,
    duration,
    job_name,
    percent,
    resources_of_note,
    rough_amount,
    waited,
)
from pumice_insight.units import amount
from pumice_simulator.report.figures import Comparison, Run
from pumice_simulator.report.steps import Window
from pumice_simulator.report.waits import GANG_SIZES, Waits, wait_of

Row = Sequence[str]
_WAITS = "Median", "p95", "Max", "Jobs", "Never started"


@dataclass(frozen=True)
class Table:
    title: str
    headers: Row
    rows: Sequence[Row]
    left_out: int
    figures: range
    """The columns that hold numbers."""


@dataclass(frozen=True)
class Tables:
    """Each has at most `limit` subjects, or as many rows for each configuration. What matters most is kept."""

    comparison: Comparison
    limit: int

    def waits_by_queue(self) -> Table:
        worst: dict[str, float] = {}
        for run in self.comparison.runs:
            for queue, waits in run.waits_by_queue.items():
                worst[queue] = max(worst.get(queue, 0), waits.max.seconds + waits.never_started)
        queues = sorted(worst, key=lambda queue: -worst[queue])
        queues[: self.limit] = sorted(queues[: self.limit])
        return self._by("Waits by queue", ("Queue", *_WAITS), queues, lambda run, q: _waits(run.waits_by_queue.get(q)))

    def waits_by_gang_size(self) -> Table:
        return self._by(
            "Waits by gang size",
            ("Pods", *_WAITS),
            GANG_SIZES,
            lambda run, size: _waits(run.waits_by_gang_size.get(size)),
        )

    def utilisation(self) -> Table:
        def cells(run: Run, resource: str) -> Row | None:
            if (used := run.utilisation.get(resource)) is None:
                return None
            fractions = used.mean, used.while_jobs_waited, used.peak, used.at_end
            return amount(resource, used.allocatable.last(self.comparison.window)), *map(percent, fractions)

        headers = "Resource", "Total", "Mean", "While jobs waited", "Peak", "At the end"
        return self._by("Utilisation by resource", headers, resources_of_note(self.comparison), cells)

    def spans(self) -> Table:
        found = [run.spans for run in self.comparison.runs if run.spans]
        names = {tier: name for each in found for tier, name in each.tier_names.items()}
        in_order = sorted({tier for each in found for tier in each.by_tier}, key=lambda tier: (tier is None, tier))
        tiers = {"no one HyperNode" if t is None else f"{t} {names.get(t, '')}".strip(): t for t in in_order}

        def cells(run: Run, label: str) -> Row:
            if spread := run.spans.by_tier.get(tiers[label]) if run.spans else None:
                return f"{spread.jobs:,}", f"{spread.mean_leaves:.2f}", f"{spread.most_leaves:,}"
            return "0", NOTHING, NOTHING

        headers = "Tier", "Jobs", "Leaf switches, mean", "Max"
        return self._by("Jobs of several pods, by the tier that they span", headers, list(tiers), cells)

    def shared_cards(self) -> Table:
        kinds = sorted({kind for run in self.comparison.runs for kind in run.cards})
        measures = {f"{kind}s {words}": (kind, name) for kind in kinds for name, words in CARD_MEASURES.items()}

        def cells(run: Run, label: str) -> Row | None:
            kind, name = measures[label]
            return (f"{use.cards:,}", *map(percent, getattr(use, name))) if (use := run.cards.get(kind)) else None

        return self._by("Use of shared cards", ("Cards", "Total", "Mean", "Peak", "At the end"), list(measures), cells)

    def fairness(self) -> Table:
        def cells(run: Run, queue: str) -> Row | None:
            if (share := run.shares.get(queue)) is None:
                return None
            means = (
                rough_amount(share.resource, each.mean(self.comparison.window)) for each in (share.due, share.used)
            )
            return *means, percent(share.received), share.resource, share.basis

        least: dict[str, float] = {}
        for run in self.comparison.runs:
            for queue, share in run.shares.items():
                least[queue] = min(least.get(queue, 1), 1 if share.received is None else share.received)
        queues = sorted(least, key=least.__getitem__)
        queues[: self.limit] = sorted(queues[: self.limit])
        headers = "Queue", "Due", "Used", "Got of its due", "Resource", "Share by"
        return self._by("Queues against their share", headers, queues, cells, words=2)

    def evictions(self) -> Table:
        headers = "Evicted", "Of queue", "For", "Of queue", "By", "Times", "Pods"
        return self._listing("Who was evicted for whom", headers, _evicted, range(5, 7))

    def never_started(self) -> Table:
        headers = "Job", "Queue", "Pods", "Waited", "Reason"
        window = self.comparison.window
        return self._listing("Jobs that never started", headers, lambda run: _never(run, window), range(2, 4))

    def _by(
        self, title: str, headers: Row, subjects: Row, cells: Callable[[Run, str], Row | None], words: int = 0
    ) -> Table:
        """A subject's rows follow each other, so that the configurations can be compared at a glance."""
        rows: list[Row] = []
        for subject in subjects[: self.limit]:
            found = [(*self._named(run.name), *row) for run in self.comparison.runs if (row := cells(run, subject))]
            rows += [("" if index else subject, *row) for index, row in enumerate(found)]
        named = self._named("Configuration")
        figures = range(1 + len(named), len(headers) + len(named) - words)
        return Table(title, (headers[0], *named, *headers[1:]), rows, len(subjects[self.limit :]), figures)

    def _listing(self, title: str, headers: Row, list_rows: Callable[[Run], Sequence[Row]], figures: range) -> Table:
        rows: list[Row] = []
        left_out = 0
        for run in self.comparison.runs:
            found = list_rows(run)
            left_out += len(found[self.limit :])
            rows += [(*self._named("" if at else run.name), *row) for at, row in enumerate(found[: self.limit])]
        named = self._named("Configuration")
        figures = range(figures.start + len(named), figures.stop + len(named))
        return Table(title, (*named, *headers), rows, left_out, figures)

    def _named(self, name: str) -> Row:
        return (name,) if len(self.comparison.runs) > 1 else ()


def _waits(waits: Waits | None) -> Row | None:
    if waits is None:
        return None
    return *map(waited, (waits.median, waits.p95, waits.max)), f"{waits.jobs:,}", f"{waits.never_started:,}"


def _evicted(run: Run) -> list[Row]:
    times: Counter[tuple[str, ...]] = Counter()
    pods: Counter[tuple[str, ...]] = Counter()
    for each in run.evictions.incidents:
        jobs = each.victim, each.beneficiary
        pair = *(text for job in jobs for text in (job_name(job), job.queue if job else NOTHING)), each.why
        times[pair] += 1
        pods[pair] += each.pods
    return [(*pair, f"{times[pair]:,}", f"{count:,}") for pair, count in pods.most_common()]


def _never(run: Run, window: Window) -> list[Row]:
    return [
        (job_name(job), job.queue, f"{job.min_available:,}", duration(wait_of(job, window).seconds), reason)
        for job in sorted(run.never_started, key=lambda job: job.arrived)
        for reason in [job.reason or job.phase]
    ]
