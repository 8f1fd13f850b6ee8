"""The `pumice-dashboard` command: the dashboard as a service, to which everyone signs in."""

import asyncio
import ssl
from argparse import Namespace
from collections.abc import Mapping
from typing import Any

import structlog

from pumice.api.objects import Key
from pumice.kube.client import Client
from pumice.kube.config import Cluster, load_cluster
from pumice.kube.listwatch import CacheState, ListWatch
from pumice.kube.store import Unreadable
from pumice.runtime.component import Component, Fault
from pumice.runtime.errors import StartupError
from pumice.runtime.flags import Address, Flags
from pumice.runtime.manager import Manager
from pumice.runtime.service import run_service, service_flags
from pumice.runtime.tls import certificate_files
from pumice_dashboard.access.origins import host_names
from pumice_dashboard.cache import ClusterCache
from pumice_dashboard.cache.feed import Feed
from pumice_dashboard.server import Settings, serving

log = structlog.get_logger()


def dashboard_flags() -> Flags:
    flags = service_flags(
        "pumice-dashboard",
        "Serves the web dashboard to those who sign in with a token, and acts with that token. "
        "With --tls-cert-file and --tls-private-key-file, it serves HTTPS.",
        metrics_address=None,
        lease_name=None,
    )
    flags.address("--web-address", ":8080", "where to serve the pages")
    flags.texts("--allowed-host", [], "comma-separated host names to answer to, beside localhost and addresses")
    flags.boolean("--read-only", False, "offer no action, and refuse every change")
    return flags


class DashboardServer(Component):
    leader_only = False
    kind = "server"

    def __init__(self, cluster: Cluster, client: Client, settings: Settings) -> None:
        super().__init__("dashboard")
        self._cluster, self._client, self._settings = cluster, client, settings
        self.cache = ClusterCache(client, fallback_namespace="")
        self._listening = False

    async def run(self) -> None:
        async with serving(self._cluster, self._client, self._settings, self.cache):
            self._listening = True
            log.info("serving the dashboard", address=str(Address(self._settings.host, self._settings.port)))
            await asyncio.Event().wait()

    def faults(self) -> list[Fault]:
        """A cache that is lost later leaves us ready, since the pages then say what is wrong."""
        if self._listening and self.cache.ready:
            return []
        return [Fault("the dashboard has not read the cluster yet", "wait a moment", blocking=True)]


class _ReportedFeed:
    """One of the dashboard's caches, for /readyz and the metrics."""

    def __init__(self, store: Feed[Any]) -> None:
        self.kind, self._store = store.kind, store

    @property
    def feed(self) -> ListWatch:
        return self._store.watch

    @property
    def available(self) -> bool:
        return self._store.state is CacheState.SYNCED

    @property
    def unreadable(self) -> Mapping[Key, Unreadable]:
        return self._store.unreadable

    def __len__(self) -> int:
        return len(self._store)


def setup(manager: Manager, options: Namespace) -> None:
    try:
        hosts = host_names(options.allowed_host)
    except ValueError as error:
        raise StartupError(f"--allowed-host: {error}") from None
    host, port = options.web_address
    tls = _tls(manager, options)
    settings = Settings(host, port, sign_in=True, read_only=options.read_only, allowed_hosts=hosts, tls=tls)
    server = DashboardServer(load_cluster(options.kubeconfig, options.master), manager.client, settings)
    manager.health.own_caches += map(_ReportedFeed, server.cache.feeds.values())
    manager.add(server)


def _tls(manager: Manager, options: Namespace) -> ssl.SSLContext | None:
    if bool(options.tls_cert_file) != bool(options.tls_private_key_file):
        raise StartupError("--tls-cert-file and --tls-private-key-file must be given together")
    return certificate_files(manager, options, core=True).context if options.tls_cert_file else None


def main() -> None:
    run_service(dashboard_flags(), setup)
