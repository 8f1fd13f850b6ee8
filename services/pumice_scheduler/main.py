"""`pumice-scheduler`."""

import os
import signal
from argparse import Namespace
from pathlib import Path

from pumice.api.keys import DEFAULT_QUEUE, DEFAULT_SCHEDULER_NAME
from pumice.runtime.errors import StartupError
from pumice.runtime.flags import Flags
from pumice.runtime.manager import Manager
from pumice.runtime.service import run_service, service_flags
from pumice_scheduler.engine.promises import GateSettings
from pumice_scheduler.engine.storage.inputs import StorageSettings
from pumice_scheduler.shell.builtin_queues import BuiltinQueues
from pumice_scheduler.shell.caches import Caches, Scope
from pumice_scheduler.shell.configuration_file import ConfigurationFile
from pumice_scheduler.shell.portions import portion_of
from pumice_scheduler.shell.profile import Profile
from pumice_scheduler.shell.profile_writer import ProfileWriter
from pumice_scheduler.shell.queue_gates import QueueGates
from pumice_scheduler.shell.shards import sharding_of
from pumice_scheduler.shell.wiring import Scheduler

_LEASE = "volcano"
_QUEUE_GATES = "SchedulingGatesQueueAdmission"
_NO_SAMPLING = "every node is always considered"
_NOT_IN_THIS_RELEASE = "this release of Pumice does not have the feature"
_ALWAYS_IGNORED_PROVISIONERS = ("rancher.io/local-path", "hostpath.csi.k8s.io")
_WITHOUT_EFFECT = {
    "--minimum-feasible-nodes": _NO_SAMPLING,
    "--minimum-percentage-nodes-to-find": _NO_SAMPLING,
    "--percentage-nodes-to-find": _NO_SAMPLING,
    "--node-worker-threads": "nodes need no workers",
    "--resync-period": "caches stay right without a periodic resync",
    "--resource-sync-timeout": "scheduling always waits for its caches, and /readyz says for which",
    "--plugins-dir": "plugins are Python packages, found by entry point",
    "--cache-dump-dir": _NOT_IN_THIS_RELEASE,
}


def scheduler_flags() -> Flags:
    description = "Admits PodGroups to their queues and binds their pods, a gang at a time."
    flags = service_flags("pumice-scheduler", description, metrics_address=":8080", lease_name=_LEASE)
    flags.texts("--scheduler-name", [DEFAULT_SCHEDULER_NAME], "schedule the pods with this schedulerName")
    flags.text("--scheduler-conf", None, "configuration file, which is read again when it changes")
    flags.boolean("--disable-default-scheduler-config", False, "exit rather than run without that file")
    flags.duration("--schedule-period", "1s", "wait before the first retry that no event announces")
    flags.text("--default-queue", DEFAULT_QUEUE, "queue of the groups that name none; created if absent")
    flags.boolean("--priority-class", True, "read PriorityClasses; if not, all jobs have priority 0")
    flags.texts("--node-selector", [], "use only the nodes that have one of these labels, given as KEY:VALUE,...")
    flags.boolean("--csi-storage", False, "provision volumes only where a CSIStorageCapacity has room for them")
    flags.texts("--ignored-provisioners", [], "CSI drivers whose volumes count towards no attach limit, as NAME,...")
    modes = ["none", "soft", "hard"]
    flags.text("--scheduler-sharding-mode", "none", "whether to prefer, or keep to, its shard's nodes", choices=modes)
    flags.text("--scheduler-sharding-name", DEFAULT_SCHEDULER_NAME, "the NodeShard that lists this scheduler's nodes")
    flags.integer("--gate-removal-worker-num", 5, "how many queue gates are lifted at a time", minimum=1)
    flags.duration("--queue-gate-timeout", "15m", "how long a queue keeps room for a pod whose gate was lifted")
    flags.feature_gates({"PriorityClass": True, "DynamicResourceAllocation": True, _QUEUE_GATES: False})
    for name, why in _WITHOUT_EFFECT.items():
        flags.no_effect(name, why)
    flags.no_effect("--enable-pprof", "pprof profiles Go programs", boolean=True)
    flags.no_effect("--cache-dumper", _NOT_IN_THIS_RELEASE, boolean=True)
    return flags


def node_labels(selectors: list[str]) -> list[tuple[str, str]]:
    pairs = [item.partition(":") for selector in selectors for item in selector.split(",") if item.strip()]
    if faulty := next((key for key, colon, _ in pairs if not colon), None):
        raise StartupError(f"--node-selector takes KEY:VALUE, not {faulty!r}")
    return [(key.strip(), value.strip()) for key, _, value in pairs]


def storage_settings(options: Namespace) -> StorageSettings:
    ignored = (name.strip() for names in options.ignored_provisioners for name in names.split(","))
    return StorageSettings(options.csi_storage, frozenset((*_ALWAYS_IGNORED_PROVISIONERS, *ignored)))


def _setup(manager: Manager, options: Namespace) -> None:
    portion = portion_of(os.environ)
    if portion and portion.replicas > 1 and options.leader_elect and options.leader_elect_resource_name == _LEASE:
        raise StartupError("with MULTI_SCHEDULER_ENABLE every replica must work: pass --leader-elect=false")
    if (sharding := sharding_of(options)) and not sharding.key.name:
        raise StartupError("--scheduler-sharding-name must name a NodeShard")
    if options.schedule_period <= 0:
        raise StartupError("--schedule-period must be positive")
    if options.queue_gate_timeout < 1:
        raise StartupError("--queue-gate-timeout must be at least 1s")
    names = options.scheduler_name
    manager.events.component = names[0] if len(names) == 1 else DEFAULT_SCHEDULER_NAME
    path = Path(options.scheduler_conf) if options.scheduler_conf else None
    configuration = ConfigurationFile(path, required=options.disable_default_scheduler_config)
    scope = Scope(names, options.default_queue, node_labels(options.node_selector))
    priorities = options.priority_class and options.feature_gates["PriorityClass"]
    caches = Caches.watch(manager, scope, storage_settings(options), portion, priorities=priorities)
    gate_settings = GateSettings(options.queue_gate_timeout) if options.feature_gates[_QUEUE_GATES] else None
    gates = QueueGates(caches.pods, gate_settings, options.gate_removal_worker_num)
    Scheduler(manager, caches, configuration, options, gates, is_alone=not (portion or sharding))
    manager.add(gates)
    manager.add(BuiltinQueues(manager.client, caches.queues, options.default_queue))
    profile = Profile(
        scope=scope,
        priorities=priorities,
        gates=gate_settings,
        storage=caches.storage.flags,
        sharding=sharding,
        claims=options.feature_gates["DynamicResourceAllocation"],
    )
    manager.add(ProfileWriter(manager.client, caches.queues, profile, configuration))


def main() -> None:
    # Volcano dumps its cache on these, so a runbook may send them. By default they would end the process.
    for number in (signal.SIGUSR1, signal.SIGUSR2):
        signal.signal(number, signal.SIG_IGN)
    run_service(scheduler_flags(), _setup)
