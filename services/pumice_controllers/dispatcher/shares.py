"""Whether a job's queues let it out. A member's own queues may set no limits, so the hub's are enforced here."""

from collections import Counter
from collections.abc import Callable, Mapping

from pumice.api import keys
from pumice.api.quantity import NANOS_PER_UNIT
from pumice.api.queue import QueueState
from pumice.api.resources import format_amount
from pumice_controllers.dispatcher.demand import JOBS, Ask
from pumice_controllers.dispatcher.views import QueueTerms, lineage
from pumice_controllers.job.views import Cause

WAITING_FOR_QUEUE = "WaitingForQueue"


def queue_objection(
    ask: Ask, queues: dict[str, QueueTerms], used: Mapping[str, Counter[str]], priority_of: Callable[[str], int]
) -> Cause | None:
    if ask.fault:
        return Cause("InvalidSpec", ask.fault)
    if not ask.share:  # it is only being scaled down
        return None
    if not (above := lineage(ask.queue, queues)):
        return Cause("QueueNotFound", f"queue {ask.queue} does not exist")
    if above[0].state != QueueState.OPEN:
        return Cause("QueueNotOpen", f"queue {ask.queue} is {above[0].state}")
    priority = max(map(priority_of, (ask.priority_class, *ask.classes)))
    for queue in (*above, *lineage(keys.ROOT_QUEUE, queues)) if ask.has is None else ():
        if why := _barred(ask.namespace, priority, queue):
            return Cause(WAITING_FOR_QUEUE, why)
    causes = (_too_little(ask, queue, used.get(queue.name) or Counter()) for queue in above)
    return next(filter(None, causes), None)


def _barred(namespace: str, priority: int, queue: QueueTerms) -> str:
    limits = queue.limits
    if limits.namespaces is not None and namespace not in limits.namespaces:
        return f"queue {queue.name} takes no jobs from namespace {namespace} ({keys.ALLOWED_NAMESPACES})"
    if limits.max_priority is not None and priority > limits.max_priority:
        limit = f"queue {queue.name} allows a priority of at most {limits.max_priority} ({keys.MAX_PRIORITY})"
        return f"{limit}, and the job has {priority}"
    return ""


def _too_little(ask: Ask, queue: QueueTerms, used: Counter[str]) -> Cause | None:
    for name, limit in queue.capability.items():
        if (needed := ask.share.get(name, 0)) and used[name] + needed > limit:
            asked, held, most = (format_amount(name, amount) for amount in (needed, used[name], limit))
            more = "" if ask.has is None else " more"
            message = f"the job needs {name} {asked}{more}, and queue {queue.name} has a capability of {most}"
            if ask.total[name] > limit:
                return Cause("ExceedsCapability", message)
            return Cause(WAITING_FOR_QUEUE, f"{message}, of which dispatched jobs hold {held}")
    cap, out = queue.limits.max_running_jobs, used[JOBS] // NANOS_PER_UNIT
    if cap is not None and JOBS in ask.share and out >= cap:
        message = f"queue {queue.name} runs at most {cap} jobs at a time ({keys.MAX_RUNNING_JOBS})"
        return Cause(WAITING_FOR_QUEUE, f"{message}, and {out} are dispatched")
    return None
