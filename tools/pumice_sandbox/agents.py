"""pumice-agent as a process, on one simulated node."""

from pumice.api.keys import COLOCATION, OVERSUBSCRIPTION
from pumice_sandbox.cgroups.machine import KUBELET_ROOT, PROC, Machine
from pumice_sandbox.control_plane import ControlPlane
from pumice_sandbox.services import SYSTEM_NAMESPACE, Service

AGENT_LABELS = {COLOCATION: "true", OVERSUBSCRIPTION: "true"}
SAMPLE_PERIOD = "1s"


class Agent(Service):
    def __init__(self, control_plane: ControlPlane, node: str, machine: Machine) -> None:
        super().__init__("agent", control_plane, replica=node)
        # Every path that the agent knows is set, so that none leads to this machine's own files.
        self.environment = {
            "KUBE_NODE_NAME": node,
            "KUBE_POD_NAME": f"volcano-agent-{node}",
            "KUBE_POD_NAMESPACE": SYSTEM_NAMESPACE,
            "SYS_FS_PATH": str(machine.tree.sys_fs),
            "CGROUP_DRIVER": "",
            "KUBELET_ROOT_DIR": str(machine.disk / KUBELET_ROOT),
            "PROC_STAT_PATH": str(machine.disk / PROC / "stat"),
            "MEM_INFO_PATH_ENV": str(machine.disk / PROC / "meminfo"),
        }

    def _own_flags(self) -> list[str]:
        return [f"--sample-period={SAMPLE_PERIOD}"]
