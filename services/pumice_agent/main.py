"""The program pumice-agent."""

import os
from argparse import Namespace

import structlog

from pumice.api import keys
from pumice.runtime.flags import Flags
from pumice.runtime.manager import Manager
from pumice.runtime.service import run_service, service_flags
from pumice_agent.caches import Caches
from pumice_agent.configuration import ConfigMapMaker
from pumice_agent.enforcer import Enforcer
from pumice_agent.features import Feature
from pumice_agent.node_keeper import NodeKeeper
from pumice_agent.options import Options, health_address

log = structlog.get_logger()

COMPONENT = "volcano-agent"


def agent_flags() -> Flags:
    flags = service_flags(
        "pumice-agent",
        "Lends what a node's online pods leave idle to offline pods, and takes it back.",
        metrics_address=None,
        lease_name=None,
        own_health_address=True,
    )
    flags.text("--healthz-address", "", "host on which to serve /healthz, /readyz and /metrics, or HOST:PORT")
    flags.integer("--healthz-port", 3300, "port of those three", minimum=0)
    flags.text(
        "--supported-features", "*", f"none, or a comma-separated list of *, name or -name, of {', '.join(Feature)}"
    )
    flags.integer("--oversubscription-ratio", 60, "percentage of the idle room that is offered", minimum=1)
    flags.text("--oversubscription-policy", "extend", "how it is offered: as extended resources", choices=["extend"])
    flags.boolean("--include-system-usage", False, "count what the host uses outside pods too")
    flags.text("--extend-resource-cpu-name", keys.BATCH_CPU, "the resource that idle CPU is offered as")
    flags.text("--extend-resource-memory-name", keys.BATCH_MEMORY, "the resource that idle memory is offered as")
    flags.text("--kube-cgroup-root", "", "the kubelet's --cgroup-root, if it has one")
    flags.text("--kube-node-name", "", "name of this node; else $KUBE_NODE_NAME")
    flags.text("--kube-pod-name", "", "name of the agent's pod, for the log; else $KUBE_POD_NAME")
    flags.text("--kube-pod-namespace", "", "namespace of the ConfigMap; else $KUBE_POD_NAMESPACE or volcano-system")
    flags.text(
        "--colocation-namespaces",
        "",
        "comma-separated namespaces whose ColocationConfigurations configure nodes, or *; else its own and default",
    )
    flags.duration("--sample-period", "10s", "time between two measurements")
    return flags


def setup(manager: Manager, flags: Namespace) -> None:
    options = Options.of(flags, os.environ)
    flags.healthz_address = health_address(flags.healthz_address, flags.healthz_port)
    log.info("serving a node", node=options.node, pod=flags.kube_pod_name or os.environ.get("KUBE_POD_NAME", ""))
    manager.health.crds = None  # the other services check the CRDs; every node need not
    caches = Caches(manager, options)
    keeper = NodeKeeper(manager, caches, options)
    manager.add(keeper)
    manager.add(Enforcer(manager, caches, options, keeper))
    manager.add(ConfigMapMaker(manager.client, caches))


def main() -> None:
    run_service(agent_flags(), setup, event_source=COMPONENT)
