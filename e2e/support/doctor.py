"""Runs `pumice doctor` in this process, which spares the second that the command takes to start."""

import asyncio
import os
import subprocess
from dataclasses import dataclass, field
from pathlib import Path

from e2e.support.waiting import eventually
from pumice.api import kinds
from pumice_cli.commands.cluster_options import ClusterOptions
from pumice_cli.doctor.findings import Status
from pumice_cli.doctor.report import is_healthy
from pumice_cli.doctor.visit import examine
from pumice_sandbox.builders import manifest, pod_template

REPOSITORY = Path(__file__).parents[2]
PATIENT_SECONDS = 30


def deployment(name, namespace, volumes=(), **container):
    """Its pod waits for a scheduler that does not exist, so nothing of it ever runs."""
    containers = [{"name": "main", **container}]
    template = pod_template(
        labels={"run": name}, containers=containers, volumes=volumes, restartPolicy="Always", schedulerName="none"
    )
    spec = {"selector": {"matchLabels": {"run": name}}, "template": template}
    return manifest(kinds.DEPLOYMENT, name, namespace=namespace, spec=spec)


@dataclass
class Doctor:
    kubeconfig: Path
    urls: list[str] = field(default_factory=list)

    async def findings(self):
        *_, findings = await examine(ClusterOptions(str(self.kubeconfig), None, PATIENT_SECONDS), None, self.urls)
        return findings

    async def finds_no_fault(self):
        async def check():
            findings = await self.findings()
            assert is_healthy(findings), findings
            return findings

        return await eventually(check, "the doctor is content")

    async def says(self, words):
        """Waits until any finding or consequence has these words."""

        async def check():
            messages = [each.message for root in await self.findings() for each in (root, *root.consequences)]
            assert any(words in message for message in messages), messages
            return True

        await eventually(check, words)

    async def finds(self, words, *, so=()):
        """Waits until the only fault has these words, and has consequences with each of those in `so`."""

        async def check():
            findings = await self.findings()
            faults = [finding for finding in findings if finding.status is Status.FAULT]
            assert [words in fault.message for fault in faults] == [True], faults
            assert all(any(part in each.message for each in faults[0].consequences) for part in so), faults
            assert not is_healthy(findings)
            return faults[0]

        return await eventually(check, words)


async def paste(finding, home, *programs):
    """Runs a remedy in a shell that knows no cluster, and has these folders on its PATH."""
    path = os.pathsep.join([*map(str, programs), os.defpath])
    result = await asyncio.to_thread(
        subprocess.run,
        ["sh", "-ec", "\n".join(finding.remedy)],
        cwd=REPOSITORY,
        env={"PATH": path, "HOME": str(home), "KUBERNETES_MASTER": "http://127.0.0.1:0"},
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stderr
