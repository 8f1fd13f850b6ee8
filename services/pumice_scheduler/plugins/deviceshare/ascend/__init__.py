"""Splits Ascend NPUs, for HAMi's device plugin or for MindCluster's."""

from pumice_scheduler.engine.arguments import Arguments
from pumice_scheduler.engine.plugin import Plugin
from pumice_scheduler.engine.state import State
from pumice_scheduler.plugins.deviceshare.ascend.hami import HamiMode
from pumice_scheduler.plugins.deviceshare.ascend.inventory import Layout
from pumice_scheduler.plugins.deviceshare.ascend.mindcluster import MindClusterMode
from pumice_scheduler.plugins.deviceshare.settings import POLICY, Settings

_INIT_PARAMS = "init-params"


def modes(state: State, arguments: Arguments, settings: Settings) -> list[Plugin]:
    found: list[Plugin] = []
    if arguments.boolean("deviceshare.AscendHAMiVNPUEnable", False):
        found.append(HamiMode(state, arguments, settings))
        if settings.policy == "defrag":
            arguments.remark(POLICY, "is defrag, which acts as binpack for Ascend NPUs")
    if layout := inventory_layout(arguments):
        found.append(MindClusterMode(state, arguments, settings, layout))
    else:
        arguments.no_effect(_INIT_PARAMS, "deviceshare.AscendMindClusterVNPUEnable is off")
    return found


def inventory_layout(arguments: Arguments) -> Layout | None:
    """None unless MindCluster mode is on."""
    if not arguments.boolean("deviceshare.AscendMindClusterVNPUEnable", False):
        return None
    params = arguments.section(_INIT_PARAMS)
    uses_manager = params.text("useClusterInfoManager", "true").lower() == "true"
    for name in params.names():
        params.no_effect(name, "it is a setting of MindCluster's own scheduler plugin")
    return Layout.CLUSTER if uses_manager else Layout.PER_NODE
