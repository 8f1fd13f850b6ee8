"""The zone and region labels of a volume, which are older than its node affinity."""

import numpy as np

from pumice_scheduler.engine.node_labels import everywhere, labelled
from pumice_scheduler.engine.nodes import Mask, NodeView
from pumice_scheduler.engine.storage.inputs import VolumeInfo

_ZONE, _REGION = "topology.kubernetes.io/zone", "topology.kubernetes.io/region"
_CURRENT_NAME = {
    _ZONE: _ZONE,
    _REGION: _REGION,
    "failure-domain.beta.kubernetes.io/zone": _ZONE,
    "failure-domain.beta.kubernetes.io/region": _REGION,
}
_SEPARATOR = "__"


def outside_zone(volume: VolumeInfo, nodes: NodeView) -> Mask | None:
    """None for a volume without such labels. A node without any is in every zone."""
    if not (keys := [key for key in _CURRENT_NAME if volume.labels.get(key)]):
        return None
    inside = everywhere(nodes)
    for key in keys:
        zones = volume.labels[key].split(_SEPARATOR)
        inside &= np.where(
            labelled(nodes, key), labelled(nodes, key, zones), labelled(nodes, _CURRENT_NAME[key], zones)
        )
    outside: Mask = ~inside & np.logical_or.reduce([labelled(nodes, key) for key in _CURRENT_NAME])
    return outside
