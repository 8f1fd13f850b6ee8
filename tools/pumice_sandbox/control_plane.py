"""etcd, kube-apiserver, kube-controller-manager and kube-scheduler, as processes of one workspace."""

import base64
from collections.abc import Awaitable
from pathlib import Path
from urllib.parse import quote

import orjson

from pumice.api.kinds import CONFIG_MAP, NAMESPACE, SERVICE_ACCOUNT
from pumice.api.objects import Key
from pumice.kube.client import Client
from pumice.kube.config import load_cluster
from pumice.kube.errors import KubeError
from pumice_admission.certificates import Credential, issue_client, issue_serving, make_authority
from pumice_sandbox.processes import LOOPBACK, Process, Workspace, free_port

ADMIN_GROUP = "system:masters"
KUBE_SCHEDULER_NAME = "default-scheduler"
AUDIT_LOG = "audit.log"
CONTEXT = "pumice-sandbox"

# etcd has no authentication of its own here, so it listens on sockets in the private folder and on no port.
# It insists on names of the form host:port, and resolves them against its working directory.
_ETCD_CLIENTS = "unix://etcd-clients:0"
_ETCD_PEERS = "unix://localhost:0"

# Everything that makes or removes pods and what they claim; nothing that expects a kubelet's heartbeat or a network.
_BUILT_IN_CONTROLLERS = (
    "clusterrole-aggregation",
    "cronjob",
    "daemonset",
    "deployment",
    "disruption",
    "ephemeral-volume",
    "garbagecollector",
    "job",
    "namespace",
    "persistentvolume-binder",
    "podgc",
    "pv-protection",
    "pvc-protection",
    "replicaset",
    "resourceclaim-controller",
    "resourcequota",
    "statefulset",
    "ttl-after-finished",
)
_SERVICE_ACCOUNT_CONTROLLERS = ("root-ca-cert-publisher", "serviceaccount", "serviceaccount-token")
_AUDIT_POLICY = {
    "apiVersion": "audit.k8s.io/v1",
    "kind": "Policy",
    "omitStages": ["RequestReceived"],
    "rules": [{"level": "Metadata", "userGroups": ["system:serviceaccounts"]}],
}
_NO_RATE_LIMIT = ("--kube-api-qps=10000", "--kube-api-burst=10000")


class ControlPlane:
    """Holds nothing that is tied to an event loop, so one control plane can serve many loops in turn."""

    def __init__(self, workspace: Workspace, programs: Path, *, service_accounts: bool = False) -> None:
        """With `service_accounts`, every pod needs one and gets its token, and their requests are audited."""
        self.workspace = workspace
        self._service_accounts = service_accounts
        self.programs = programs
        self.authority = make_authority("pumice-sandbox")
        self.processes: dict[str, Process] = {}
        self.port = free_port()
        self.url = f"https://{LOOPBACK}:{self.port}"
        self.kubeconfig = self.kubeconfig_for("admin", ADMIN_GROUP)

    def kubeconfig_for(self, user: str, *groups: str) -> Path:
        """Write a kubeconfig for any user, who has no rights until RBAC grants some."""
        identity = issue_client(self.authority, user, groups)
        cluster = {"server": self.url, "certificate-authority-data": _base64(self.authority.certificate)}
        login = {"client-certificate-data": _base64(identity.certificate), "client-key-data": _base64(identity.key)}
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": CONTEXT,
            "clusters": [{"name": CONTEXT, "cluster": cluster}],
            "users": [{"name": user, "user": login}],
            "contexts": [{"name": CONTEXT, "context": {"cluster": CONTEXT, "user": user}}],
        }
        return self.workspace.write(f"{quote(user, safe='')}.kubeconfig", orjson.dumps(config))

    def serving_files(self, name: str) -> tuple[Path, Path]:
        """A certificate from this cluster's authority for a server on loopback, and its key."""
        return self._write_credential(name, issue_serving(self.authority, [LOOPBACK]))

    def serving_flags(self, name: str) -> list[str]:
        certificate, key = self.serving_files(name)
        return [f"--tls-cert-file={certificate}", f"--tls-private-key-file={key}"]

    def _write_credential(self, name: str, credential: Credential) -> tuple[Path, Path]:
        write = self.workspace.write
        return write(f"{name}.crt", credential.certificate), write(f"{name}.key", credential.key)

    def client(self) -> Client:
        """An administrator's client, to be used with `async with`."""
        return Client(load_cluster(self.kubeconfig), agent="pumice-sandbox")

    def check_running(self) -> None:
        for process in self.processes.values():
            process.check_running()

    async def start(self) -> None:
        """Start etcd and the API server, and wait until requests are served."""
        self.workspace.write("ca.crt", self.authority.certificate)
        self.workspace.write("service-accounts.key", make_authority("service-accounts").key)
        self._write_credential("kubelet-client", issue_client(self.authority, "kube-apiserver"))
        await self._start_etcd()
        await self.start_api_server()

    async def _start_etcd(self) -> None:
        etcd = self._spawn(
            "etcd",
            "--data-dir=etcd",
            "--unsafe-no-fsync",  # the data dies with the sandbox anyway
            "--enable-grpc-gateway=false",
            "--heartbeat-interval=10",  # a lone member still sits out one election before it serves
            "--election-timeout=100",
            f"--listen-client-urls={_ETCD_CLIENTS}",
            f"--advertise-client-urls={_ETCD_CLIENTS}",
            f"--listen-peer-urls={_ETCD_PEERS}",
            f"--initial-advertise-peer-urls={_ETCD_PEERS}",
            f"--initial-cluster=default={_ETCD_PEERS}",
            environment={"ETCD_UNSUPPORTED_ARCH": "arm64"},  # etcd 3.4 will not start on Arm without it
        )

        async def listening() -> bool:
            return (self.workspace.folder / _ETCD_CLIENTS.removeprefix("unix://")).exists()

        await etcd.wait_until(listening)

    def kill_api_server(self) -> None:
        self.processes["kube-apiserver"].kill()

    async def start_api_server(self) -> None:
        """Start it, or start it again: the address, credentials and data stay the same."""
        server = self._spawn(
            "kube-apiserver",
            f"--etcd-servers={_ETCD_CLIENTS}",
            f"--bind-address={LOOPBACK}",
            f"--advertise-address={LOOPBACK}",
            f"--secure-port={self.port}",
            "--endpoint-reconciler-type=none",  # an endpoint may not be a loopback address
            *self.serving_flags("kube-apiserver"),
            "--client-ca-file=ca.crt",
            "--kubelet-client-certificate=kubelet-client.crt",
            "--kubelet-client-key=kubelet-client.key",
            "--kubelet-certificate-authority=ca.crt",
            "--authorization-mode=RBAC",
            "--service-account-key-file=service-accounts.key",
            "--service-account-signing-key-file=service-accounts.key",
            f"--service-account-issuer={self.url}",
            f"--service-cluster-ip-range={self.workspace.networks.services}",
            "--allow-privileged",
            "--disable-admission-plugins=TaintNodesByCondition",  # no controller here would lift a new node's taint
            *(self._audit_flags() if self._service_accounts else ["--disable-admission-plugins=ServiceAccount"]),
        )
        async with self.client() as client:
            await server.wait_until(lambda: succeeds(client.read_text("/readyz")))
            await server.wait_until(lambda: succeeds(client.get(NAMESPACE, Key("", "default"))))

    def _audit_flags(self) -> list[str]:
        return [
            f"--audit-policy-file={self.workspace.write('audit-policy.json', orjson.dumps(_AUDIT_POLICY))}",
            f"--audit-log-path={self.workspace.logs / AUDIT_LOG}",
            "--audit-log-maxsize=50",
            "--audit-log-maxbackup=1",
        ]

    def start_controller_manager(self) -> None:
        """Install CRDs before this: the garbage collector looks for new kinds only every 30 seconds."""
        controllers = _BUILT_IN_CONTROLLERS + (_SERVICE_ACCOUNT_CONTROLLERS if self._service_accounts else ())
        self._spawn_client(
            "kube-controller-manager",
            f"--controllers={','.join(controllers)}",
            "--root-ca-file=ca.crt",
            "--service-account-private-key-file=service-accounts.key",
        )

    async def wait_until_pods_are_accepted(self, client: Client) -> None:
        """Once the controllers run, the API server waits by itself for a new namespace's default ServiceAccount."""
        if self._service_accounts:
            manager = self.processes["kube-controller-manager"]
            await manager.wait_until(lambda: succeeds(client.get(SERVICE_ACCOUNT, Key("default", "default"))))
            await manager.wait_until(lambda: succeeds(client.get(CONFIG_MAP, Key("default", "kube-root-ca.crt"))))

    def start_kube_scheduler(self) -> Process:
        return self._spawn_client("kube-scheduler")

    def _spawn_client(self, program: str, *flags: str) -> Process:
        common = (f"--kubeconfig={self.kubeconfig}", "--leader-elect=false", "--secure-port=0", *_NO_RATE_LIMIT)
        return self._spawn(program, *common, *flags)

    def _spawn(self, program: str, *flags: str, environment: dict[str, str] | None = None) -> Process:
        self.processes[program] = self.workspace.spawn(program, [self.programs / program, *flags], environment)
        return self.processes[program]


async def succeeds(request: Awaitable[object]) -> bool:
    try:
        await request
    except KubeError:
        return False
    return True


def _base64(data: bytes) -> str:
    return base64.b64encode(data).decode()
