"""The series of jobs and queues, fed by the real engine."""

import itertools

import pytest
from prometheus_client.parser import text_string_to_metric_families

from pumice.api.objects import Key, format_time
from pumice.api.podgroup import PodGroupStatus
from pumice.kube.store import Store
from pumice.runtime.metrics import render
from pumice_scheduler.engine.decisions import Bind, GroupReport, JobSamples, QueueReport
from pumice_scheduler.engine.engine import Engine
from pumice_scheduler.shell import waiting
from pumice_scheduler.shell.caches import GroupView, QueueView
from pumice_scheduler.shell.patches import group_patch
from pumice_scheduler.shell.series import JobSeries, QueueSeries
from pumice_scheduler.shell.waiting import Waits
from tests.scheduler.storage import claim, storage_class
from tests.scheduler.world import GPU, START, World, gang, node, nodes, pod, pod_group, queue

HOUR = 3600


class Watched(World):
    """Does the shell's part too: it keeps the caches, writes statuses, and tells the metrics."""

    def __init__(self, *objects, **options):
        self._groups, self._queues = Store(lambda raw: raw["view"]), Store(lambda raw: raw["view"])
        self._start_shell()
        super().__init__(*objects, **options)

    def _start_shell(self):
        self._reports = {}
        self._jobs, self._queue_series = JobSeries(self._groups, self._reports), QueueSeries(self._queues)
        self._waits = Waits(self._groups, self._queues, self._reports)

    def restart(self):
        """A new process, which knows only what is stored. The histograms carry on, as a sum over replicas would."""
        self.engine = Engine(self.engine.configuration)
        self._inbox = list(self.objects.values())
        self._start_shell()
        return self

    def remove(self, kind, *names):
        for name in names if kind in ("PodGroup", "Queue") else ():
            key = Key("default" if kind == "PodGroup" else "", name)
            (self._groups if kind == "PodGroup" else self._queues).remove({"metadata": key._asdict()})
            self._reports.pop(key, None)
        return super().remove(kind, *names)

    def _put(self, kind, name, info):
        super()._put(kind, name, info)
        if kind == "PodGroup":
            known = self._groups.get(info.key)
            _cache(self._groups, info.key, GroupView(info, known.status if known else PodGroupStatus()))
        elif kind == "Queue":
            _cache(self._queues, Key("", name), QueueView(info, {}))

    def _obey(self, decision):
        super()._obey(decision)
        match decision:
            case Bind():
                self._jobs.observe_commit(decision, self.now)
                self._waits.observe_commit(decision, self.now)
            case GroupReport():
                self._reports[decision.group.key] = decision
                self._jobs.observe_report(decision)
                self._waits.observe_report(decision, self.now)
                self._write_status(decision)
            case JobSamples():
                for key, samples in decision.samples.items():
                    self._jobs.observe_samples(key, samples)
            case QueueReport():
                self._queue_series.observe_report(decision)
                self._waits.observe_queue(decision)

    def _write_status(self, report):
        info, status = self._groups.get(report.group.key)
        written = status.model_dump(exclude_defaults=True) | (group_patch(status, report, self.now) or {})
        status = PodGroupStatus.model_validate({field: value for field, value in written.items() if value})
        _cache(self._groups, info.key, GroupView(info, status))

    def series(self, name, *labels):
        """The values of a metric, by those of these labels."""
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(waiting.time, "time", lambda: self.now)
            lines = [line for line in render(leading=True).decode().splitlines() if line.startswith(name)]
        samples = [each for family in text_string_to_metric_families("\n".join(lines)) for each in family.samples]
        found = {"/".join(each.labels[label] for label in labels): each.value for each in samples if each.name == name}
        assert len(found) == sum(each.name == name for each in samples)
        return found

    def starts(self):
        """How many starts were counted, and the hours that they had waited together."""
        count, seconds = (self.series(f"pumice_job_wait_seconds_{part}", "queue_name") for part in ("count", "sum"))
        return count["default"], round(seconds["default"] / HOUR)

    def oldest_hours(self):
        return {
            reason: round(age / HOUR) for reason, age in self.series("pumice_oldest_wait_seconds", "reason").items()
        }


_versions = itertools.count()


def _cache(store, key, view):
    store.put({"metadata": {**key._asdict(), "uid": "uid", "resourceVersion": str(next(_versions))}, "view": view})


@pytest.fixture(autouse=True)
def _no_starts_yet():
    waiting._WAITED.clear()


def submitted(name, size, **options):
    """A gang that is created at the world's start."""
    group, *pods = gang(name, size, **options)
    group["metadata"]["creationTimestamp"] = format_time(START)
    return [group, *pods]


CLAIMED = [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]
HARD = {"networkTopology": {"mode": "hard", "highestTierAllowed": 1}}
REASONS = {
    "it runs": (gang("j", 2), None),
    "only pods beyond its minimum wait": (gang("j", 3, minimum=1, cpu=4), None),
    "no node has room": (gang("j", 3, cpu=4), "Unschedulable"),
    "the cluster is promised away": ([pod_group("j", 1, minResources={"cpu": "99"})], "WaitingForAdmission"),
    "its queue is capped": ([queue("default", capability={"cpu": "1"}), *gang("j", 2)], "WaitingForQueue"),
    "its queue does not exist": (gang("j", 1, queue="nowhere"), "WaitingForQueue"),
    "it has no pods": ([pod_group("j", 1)], "WaitingForPods"),
    "it has too few pods": (gang("j", 1, minimum=2), "WaitingForPods"),
    "a claim is being provisioned": (
        [storage_class("fast"), claim("data", "fast"), *gang("j", 1, volumes=CLAIMED)],
        "WaitingForVolume",
    ),
    "it asks for what cannot be honoured": (gang("j", 1, group=HARD), "UnsupportedConstraint"),
}


@pytest.mark.parametrize(("objects", "reason"), REASONS.values(), ids=list(REASONS))
def test_why_a_job_waits(objects, reason):
    world = Watched(node("n"), objects).run()
    assert world.series("pumice_waiting_jobs", "reason") == ({reason: 1} if reason else {})
    assert set(world.oldest_hours()) == ({reason} if reason else set())


def test_a_start_counts_once_whatever_follows():
    world = Watched(submitted("j", 2)).run(2 * HOUR)
    assert (world.starts(), world.oldest_hours()) == ((0, 0), {"Unschedulable": 2})
    world.restart().run(HOUR).add(node("n")).run()
    assert (world.starts(), world.oldest_hours()) == ((1, 3), {})

    world.add(pod("j-more", "j")).run()
    world.restart().add(pod("j-yet-more", "j")).run()
    world.remove("Pod", "j-w-0", "j-more", "j-yet-more").run()
    world.add(pod("j-mended", "j")).run()
    assert (world.running(), world.starts()) == ({"j": 2}, (1, 3))


def test_a_refused_bind_is_no_start():
    refusing = True
    world = Watched(node("n"), submitted("j", 1), refuse=lambda _: refusing).run(HOUR)
    assert (world.starts(), world.oldest_hours()) == ((0, 0), {"SchedulerError": 1})
    refusing = False
    assert world.run(300).starts() == (1, 1)


@pytest.mark.parametrize("gone", [("PodGroup", "j"), ("Pod", "j-w-0")])
def test_a_job_that_is_gone_before_its_first_report_has_started_all_the_same(gone):
    world = Watched(node("n")).run().add(submitted("j", 1)).step()
    assert world.remove(*gone).run().starts() == (1, 0)


def test_a_second_wait_counts_from_its_own_beginning_also_for_a_new_leader():
    world = Watched(node("n"), submitted("j", 1)).run(10 * HOUR)
    world.remove("Pod", "j-w-0").remove("Node", "n").run(5 * HOUR)
    assert (world.series("pumice_waiting_jobs", "reason"), world.oldest_hours()) == ({"WaitingForPods": 1}, {})
    world.add(pod("j-again", "j")).run(HOUR)
    assert world.restart().run(HOUR).oldest_hours() == {"Unschedulable": 2}
    assert world.add(node("n")).run().starts() == (2, 2)


def test_only_the_pods_that_have_no_room_count_as_unscheduled():
    world = Watched(node("n"), gang("runs", 2), gang("waits", 5, cpu=2), pod_group("empty", 1)).run()
    assert world.series("volcano_unschedule_task_count", "job_id") == {"runs": 0, "waits": 2}
    assert world.groups["waits"].why_not.startswith("2/5 tasks")
    assert world.series("volcano_unschedule_job_count") == {"": 1}
    assert set(world.series("volcano_job_retry_counts", "job_id")) == {"waits"}


def test_a_share_follows_the_size_of_the_cluster():
    world = Watched(nodes(1), gang("j", 4)).run()
    assert world.series("volcano_job_share", "job_ns", "job_id") == {"default/j": 0.5}
    assert world.add(nodes(2)).run().series("volcano_job_share", "job_id") == {"j": 0.25}
    assert world.engine.next_deadline() is None


def test_a_job_that_changes_queue_takes_its_series_along():
    world = Watched(node("n"), queue("other"), submitted("j", 1)).run()
    world.add(submitted("j", 1, queue="other")[0]).run()
    for figure, value in {"start_time": START, "last_time": START, "duration": 0}.items():
        assert world.series(f"volcano_e2e_job_scheduling_{figure}", "queue", "job_name") == {"other/j": value}


def test_a_queues_figures_are_in_volcanos_units_and_a_vanished_resource_reads_zero():
    world = Watched(node("n", gpu=8), gang("j", 2, cpu="1500m", memory="1Ki", gpu=1)).run()
    world.add(gang("big", 1, cpu=8)).run()
    figures = {
        "allocated_milli_cpu": 3000,
        "request_milli_cpu": 11_000,
        "deserved_milli_cpu": 8000,
        "allocated_memory_bytes": 2048,
        "share": 1,
        "overused": 0,
        "weight": 1,
    }
    assert {name: world.series(f"volcano_queue_{name}", "queue_name")["default"] for name in figures} == figures
    assert world.series("volcano_queue_allocated_scalar_resources", "resource") == {GPU: 2000, "pods": 2}
    world.remove("PodGroup", "big").finish("j-w-0", "j-w-1").run()
    assert world.series("volcano_queue_allocated_scalar_resources", "resource") == {GPU: 0, "pods": 0}
