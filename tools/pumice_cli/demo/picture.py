"""Draws a snapshot. Queues are told apart by a letter as well as a colour, so the picture survives a pipe."""

from string import ascii_uppercase

from rich.columns import Columns
from rich.console import Group, RenderableType
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from pumice_cli.demo.snapshot import Gang, NodeUse, Snapshot

_MOST_NODES = 16
_MOST_GANGS = 10
_MOST_GPU_CELLS = 16
_QUEUE_COLOURS = ("cyan", "magenta", "yellow", "blue", "green", "red")
_PHASE_STYLES = {"Running": "green", "Completed": "dim", "Pending": "yellow", "Inqueue": "yellow", "Failed": "red"}


class Picture:
    """Remembers the mark of each queue, so that it stays the same from one frame to the next."""

    def __init__(self) -> None:
        self._marks: dict[str, Text] = {}

    def draw(self, snapshot: Snapshot) -> RenderableType:
        nodes = [self._node(node) for node in snapshot.nodes[:_MOST_NODES]]
        parts: list[RenderableType] = [Columns([*nodes, *_more(len(snapshot.nodes) - _MOST_NODES)], padding=(0, 2))]
        gangs = snapshot.gangs
        if len(gangs) > _MOST_GANGS:
            gangs = sorted(gangs, key=lambda gang: gang.phase == "Completed")
        if gangs:
            parts += [Text(), self._table(gangs[:_MOST_GANGS]), *_more(len(gangs) - _MOST_GANGS)]
        return Padding(Group(*parts), (1, 0, 0, 4), expand=False)

    def _mark(self, queue: str) -> Text:
        if queue not in self._marks:
            taken = {mark.plain for mark in self._marks.values()}
            letters = (letter for letter in queue.upper() + ascii_uppercase if letter.isalpha() and letter not in taken)
            colour = _QUEUE_COLOURS[len(self._marks) % len(_QUEUE_COLOURS)]
            self._marks[queue] = Text(next(letters, "#"), style=f"bold reverse {colour}")
        return self._marks[queue]

    def _node(self, node: NodeUse) -> Text:
        used = node.gpus_by_queue.total()
        if not node.gpus:
            return Text(f"{node.name} [{node.pods} pods]")
        if max(node.gpus, used) > _MOST_GPU_CELLS:
            return Text(f"{node.name} [{used} of {node.gpus} GPUs]")
        cells = [self._mark(queue) for queue in sorted(node.gpus_by_queue.elements())]
        return Text.assemble(f"{node.name} [", *cells, ("." * (node.gpus - used), "dim"), "]")

    def _table(self, gangs: list[Gang]) -> Table:
        table = Table(box=None, pad_edge=False, header_style="dim")
        for heading in ("JOB", "QUEUE", "PHASE"):
            table.add_column(heading, no_wrap=True, max_width=30)
        for heading in ("MIN", "RUNNING", "GPUS"):
            table.add_column(heading, justify="right", no_wrap=True)
        for gang in gangs:
            table.add_row(
                Text(gang.key.name if gang.key.namespace == "default" else str(gang.key)),
                Text.assemble(self._mark(gang.queue), " ", gang.queue),
                Text(gang.phase, style=_PHASE_STYLES.get(gang.phase, "")),
                *map(str, (gang.minimum, gang.running, gang.gpus)),
            )
        return table


def _more(hidden: int) -> list[Text]:
    return [Text(f"and {hidden} more", style="dim")] if hidden > 0 else []
