"""Commands that can be pasted: they name the cluster as the user did, and quote whatever came from it."""

import shlex
from collections.abc import Iterable
from dataclasses import dataclass

from pumice.api.objects import Key
from pumice_cli.commands.cluster_options import ClusterOptions
from pumice_cli.doctor.webhooks import Webhook
from pumice_cli.doctor.workloads import Workload


@dataclass(frozen=True)
class Remedies:
    cluster: ClusterOptions
    namespace: str
    release: str | None = None
    """The Helm release of the installation, if it has one."""

    def kubectl(self, *words: str) -> str:
        return shlex.join(["kubectl", *self._cluster_flags("--context"), *words])

    def helm(self, *words: str) -> str:
        return shlex.join(["helm", *self._cluster_flags("--kube-context"), *words])

    def on(self, verb: str, kind: str, key: Key, *more: str) -> str:
        return self.kubectl("-n", key.namespace, *verb.split(), f"{kind}/{key.name}", *more)

    def logs(self, workload: Workload) -> str:
        return self.on("logs", workload.kind.lower(), workload.key, "--tail=30")

    def restart(self, workload: Workload) -> str:
        return self.on("rollout restart", workload.kind.lower(), workload.key)

    def delete(self, webhooks: Iterable[Webhook]) -> str:
        return self.kubectl("delete", *dict.fromkeys(f"{hook.kind.plural}/{hook.configuration}" for hook in webhooks))

    def reinstall(self) -> list[str]:
        """Puts back whatever of the chart is missing or was changed."""
        if not self.release:
            advice = "# Apply the file that Pumice was installed from again. `make manifests` writes it here:"
            return [advice, self.kubectl("apply", "-f", "dist/pumice.yaml")]
        upgrade = self.helm("upgrade", self.release, "charts/pumice", "-n", self.namespace, "--reuse-values")
        return ["# In a checkout of the running version. If Helm 4 reports a conflict, add --force-conflicts.", upgrade]

    def _cluster_flags(self, context_flag: str) -> list[str]:
        given = {"--kubeconfig": self.cluster.kubeconfig, context_flag: self.cluster.context}
        return [f"{flag}={value}" for flag, value in given.items() if value]
