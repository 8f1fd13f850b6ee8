"""Which NPUs MindCluster's inventory allows."""

from pumice.api.kinds import CONFIG_MAP
from pumice_insight.snapshot import Snapshot
from pumice_scheduler.engine.facts.devices import DeviceConfigMap
from pumice_scheduler.plugins.deviceshare.ascend.inventory import EVERY_NODE, Layout
from pumice_simulator.hardware.shared_cards import chip_name


class Chips:
    def __init__(self, snapshot: Snapshot) -> None:
        """A snapshot has the ConfigMaps of one layout only."""
        maps = filter(None, map(DeviceConfigMap.inventory, snapshot.of(CONFIG_MAP)))
        pages = [layout.read(each) for each in maps for layout in Layout]
        self._chips = {node: by_kind for page in pages for node, by_kind in page.chips.items()}
        self._barred = {node for page in pages for node in page.statuses}
        self._is_known = bool(pages)

    def usable(self, node: str) -> set[str] | None:
        """None if there is no inventory to go by. A node that it does not list gets no pods."""
        if not self._is_known:
            return None
        if self._barred & {node, EVERY_NODE}:
            return set()
        return {chip_name(chip) for chips in self._chips.get(node, {}).values() for chip in chips}
