"""What the actions of policies and Commands do to a plan."""

from collections.abc import Sequence
from dataclasses import replace

from pumice.api.job import JobAction, JobPhase
from pumice_controllers.job.census import Pods
from pumice_controllers.job.ledger import Slot
from pumice_controllers.job.phases import TARGETED_ACTIONS, Teardown, on_action
from pumice_controllers.job.plan import Notice, Plan
from pumice_controllers.job.policies import Order
from pumice_controllers.job.views import JobView


def carry_out(plan: Plan, job: JobView, pods: Pods, orders: Sequence[Order]) -> None:
    """Targeted restarts add up. The first action on the whole job makes the later ones void."""
    targets: set[tuple[str, range]] = set()
    for order in orders:
        step = on_action(plan.phase, order.action, plan.retry_count, job.spec.max_retry, excused=order.excused)
        if step is None:
            continue
        if order.action in TARGETED_ACTIONS:
            if not (replicas := _targeted_replicas(job, order)):
                plan.notices.append(Notice("ActionIgnored", f"{order.cause.message}, which has no target", True))
                continue
            targets.add((order.slot.task, replicas))
        if (plan.phase, step.teardown) != (JobPhase.RESTARTING, Teardown.TARGETED):
            plan.cause = order.cause
            plan.notices.append(
                Notice("ExecuteAction", f"Start to execute action {order.action} because {order.cause.message}")
            )
        plan.phase, plan.retry_count = step.phase, step.retry_count
        if step.teardown != Teardown.TARGETED:
            tear_down(plan, pods, step.teardown)
            return
    if targets:
        restart_slots(plan, pods, {Slot(task, replica) for task, replicas in targets for replica in replicas})


def _targeted_replicas(job: JobView, order: Order) -> range:
    task, replica = job.tasks.get(order.slot.task), order.slot.replica
    if task is None:
        return range(0)
    if order.action == JobAction.RESTART_POD:
        return range(replica, replica + 1)
    if order.action == JobAction.RESTART_TASK:
        return range(task.replicas)
    size = task.partition_policy.partition_size if task.partition_policy else 0
    first = replica - replica % size if size else 0
    return range(first, min(first + size, task.replicas))


def restart_slots(plan: Plan, pods: Pods, slots: set[Slot]) -> None:
    ledger = plan.ledger
    plan.ledger = replace(
        ledger,
        created=ledger.created - slots,
        succeeded=ledger.succeeded - slots,
        failed=ledger.failed - slots,
        deleting=ledger.deleting | (slots & {*pods.present, *pods.creating}),
        timers={
            slot: timer
            for slot, timer in ledger.timers.items()
            if slot not in slots or timer.action not in TARGETED_ACTIONS
        },
    )


def tear_down(plan: Plan, pods: Pods, teardown: Teardown) -> None:
    """A new version dooms every unfinished pod. A hard teardown has to name the finished ones too."""
    plan.version += 1
    plan.ledger = replace(
        plan.ledger,
        created=plan.ledger.finished,
        preempted=frozenset(),
        preempted_by="",
        timers={},
        oldest_version=None,
    )
    if teardown == Teardown.HARD:
        restart_slots(plan, pods, {*plan.ledger.created, *pods.present, *pods.creating})
