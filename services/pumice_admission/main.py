"""The `pumice-admission` command."""

from argparse import Namespace
from pathlib import Path

import structlog

from pumice.api import kinds
from pumice.api.keys import DEFAULT_SCHEDULER_NAME
from pumice.api.queue import Queue
from pumice.runtime.errors import StartupError
from pumice.runtime.flags import Address, Flags
from pumice.runtime.manager import Manager
from pumice.runtime.service import run_service, service_flags
from pumice.runtime.tls import certificate_files
from pumice_admission.configuration import ConfigurationFile
from pumice_admission.hooks import HOOKS, Hook
from pumice_admission.injection import CaInjector
from pumice_admission.lookups import Lookups
from pumice_admission.reviewer import Reviewer
from pumice_admission.rules.queue import QueuePolicy
from pumice_admission.server import WebhookServer
from pumice_admission.trials import TemplateTrials

log = structlog.get_logger()

_HIGHEST_PORT = 65535


def admission_flags() -> Flags:
    flags = service_flags(
        "pumice-admission",
        "Fills in the defaults of jobs, queues and pod groups, and refuses faulty ones. "
        "It needs --tls-cert-file and --tls-private-key-file.",
        metrics_address=None,
        lease_name=None,
    )
    policy = QueuePolicy()
    flags.integer("--port", 8443, "port on which to take reviews", minimum=1)
    flags.text("--listen-address", "", "host on which to take reviews (default all)")
    flags.text("--enabled-admission", None, "comma-separated paths to serve, such as /jobs/validate (default all)")
    flags.texts("--scheduler-name", [DEFAULT_SCHEDULER_NAME], "scheduler whose pods are checked; jobs get the first")
    flags.integer("--max-queue-depth", policy.max_depth, "most levels of queues below root", minimum=1)
    flags.boolean("--enable-root-queue-protection", policy.protect_root, "refuse changes to the resources of root")
    flags.boolean(
        "--enable-queue-allocated-pods-check", policy.keep_while_allocated, "refuse to delete a queue that has pods"
    )
    flags.duration("--graceful-shutdown-time", "30s", "how long reviews under way may take after SIGTERM")
    flags.text("--admission-conf", None, "file of the resource groups for /pods/mutate; read again on a change")
    for name in ("--webhook-namespace", "--webhook-service-name", "--webhook-url"):
        flags.no_effect(name, "the webhook configuration objects say where the server is")
    return flags


def setup(manager: Manager, options: Namespace) -> None:
    if not options.tls_cert_file or not options.tls_private_key_file:
        raise StartupError("--tls-cert-file and --tls-private-key-file are required: webhooks are called over TLS")
    if options.port > _HIGHEST_PORT:
        raise StartupError(f"--port must be at most {_HIGHEST_PORT}")
    hooks = _enabled_hooks(options.enabled_admission)
    files = certificate_files(manager, options, core=True)

    queues = manager.informer(kinds.QUEUE, Queue.model_validate)
    policy = QueuePolicy(
        options.max_queue_depth, options.enable_root_queue_protection, options.enable_queue_allocated_pods_check
    )
    trials, configuration = TemplateTrials(manager.client), _configuration(options.admission_conf, hooks)
    reviewer = Reviewer(Lookups(manager.client, queues), trials, options.scheduler_name, policy, configuration)
    address = Address(options.listen_address.strip("[]"), options.port)
    server = WebhookServer(hooks, reviewer, address, files.context, options.graceful_shutdown_time)
    server.needs(queues)

    manager.add(server)
    manager.add(trials)
    if configuration:
        manager.add(configuration)
    if options.ca_cert_file:
        manager.add(CaInjector(manager, hooks, files))


def _configuration(path: str | None, hooks: list[Hook]) -> ConfigurationFile | None:
    if path and HOOKS["/pods/mutate"] not in hooks:
        log.info("flag has no effect", flag="--admission-conf", why="--enabled-admission does not list /pods/mutate")
        return None
    return ConfigurationFile(Path(path)) if path else None


def _enabled_hooks(paths: str | None) -> list[Hook]:
    if paths is None:
        return list(HOOKS.values())
    wanted = dict.fromkeys(path.strip() for path in paths.split(",") if path.strip())
    if unknown := [path for path in wanted if path not in HOOKS]:
        raise StartupError(f"--enabled-admission names {', '.join(unknown)}, but the paths are {', '.join(HOOKS)}")
    return [HOOKS[path] for path in wanted]


def main() -> None:
    run_service(admission_flags(), setup)
