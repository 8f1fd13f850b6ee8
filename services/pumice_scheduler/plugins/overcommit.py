from pumice_scheduler.engine.arguments import Arguments
from pumice_scheduler.engine.jobs import Job
from pumice_scheduler.engine.plugin import Plugin, Vote
from pumice_scheduler.engine.reasons import Change, Wait
from pumice_scheduler.engine.resources import PODS, quantity
from pumice_scheduler.engine.state import State

_DEFAULT_FACTOR = 1.2


class Overcommit(Plugin):
    """Admits somewhat more than the cluster has room for, and no more, so that waiting pods do not pile up."""

    def __init__(self, state: State, arguments: Arguments) -> None:
        super().__init__(state, arguments)
        factor = arguments.number("overcommit-factor", _DEFAULT_FACTOR)
        self._factor = factor if factor >= 1 else _DEFAULT_FACTOR

    def job_enqueueable(self, job: Job) -> Vote | Wait:
        needs = {name: need for name, need in job.spec.min_resources.items() if name != PODS}
        short = {name: room for name, need in needs.items() if need > (room := self._room(name))}
        if not short:
            return Vote.PERMIT
        overused = ", ".join(f"overused {name}" for name in short)
        figures = " and ".join(
            f"{quantity(name, needs[name])} {name} (there is room to admit {quantity(name, max(0, room))})"
            for name, room in short.items()
        )
        message = f"resource in cluster is overused: {overused}. The job needs {figures}."
        return Wait(message, ends_on=Change.ROOM | Change.NODES | Change.QUEUES)

    def _room(self, name: str) -> int:
        nodes = self.state.nodes
        used = float(nodes.view().used(name).sum(dtype=float))
        # The tolerance keeps 1.2 x 5 cards at 6.
        return int(self._factor * nodes.total.get(name, 0) - used + 1e-6) - self.state.inqueue.get(name, 0)
