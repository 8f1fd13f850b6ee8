"""Real MPICH over real OpenSSH, wired by nothing but the `ssh`, `svc` and `mpi` plugins."""

import json
from pathlib import Path

import pytest

from e2e.support import eventually, job, manifest, task
from pumice.api.kinds import CONFIG_MAP, JOB, POD
from pumice_sandbox.programs import Bundle, install_once

PROGRAM = Path(__file__).parent / "programs" / "all_reduce.py"
SOFTWARE = Bundle(
    "frameworks/mpich-5.0",
    "MPICH and OpenSSH",
    ("mpich 5.0.*", "mpi4py", "openssh", "python 3.12.*"),
    ("mpirun", "ssh", "sshd", "python"),
    "leave out the MPI test",
)
# Not ssh's default, so the master finds the workers only if it reads the plugin's ssh config.
PORT = 2222

WORKER = f"""
ssh-keygen -q -t ed25519 -N '' -f /tmp/host-key
exec "$(command -v sshd)" -D -e -f /dev/null -h /tmp/host-key -p {PORT} -o ListenAddress="$POD_IP" \\
  -o StrictModes=no -o AuthenticationMethods=publickey -o PidFile=none
"""
# The workers know the master only by its long name.
MASTER = """
for host in $(echo "$MPI_HOST" | tr , ' '); do
  until ssh -o BatchMode=yes "$host" true; do sleep 0.2; done
done
mpirun -launcher ssh -localhost "$VC_MASTER_HOSTS" -hosts "$MPI_HOST" -n 4 python /app/all_reduce.py
"""


@pytest.fixture(scope="module")
def image():
    return install_once(SOFTWARE)


def template(script):
    container = {
        "name": "main",
        "image": "mpich",
        "command": ["sh", "-ec", script],
        "env": [{"name": "POD_IP", "valueFrom": {"fieldRef": {"fieldPath": "status.podIP"}}}],
        "resources": {"requests": {"cpu": "1"}},
        "volumeMounts": [{"name": "app", "mountPath": "/app"}],
    }
    return {
        "containers": [container],
        "volumes": [{"name": "app", "configMap": {"name": "app"}}],
        "securityContext": {"runAsUser": 1000},  # as root, sshd wants a second user, and a container has only one
    }


async def test_mpirun_reaches_two_workers_and_an_all_reduce_sums(running_commands):
    cluster = running_commands
    ends_the_job = {"policies": [{"event": "TaskCompleted", "action": "CompleteJob"}]}
    await cluster.create(
        manifest(CONFIG_MAP, "app", data={PROGRAM.name: PROGRAM.read_text()}),
        job(
            "sum",
            task("master", 1, ends_the_job, **template(MASTER)),
            task("worker", 2, **template(WORKER)),
            plugins={"ssh": [f"--ssh-port={PORT}"], "svc": [], "mpi": [f"--port={PORT}"]},
        ),
    )

    async def master_ended():
        return await cluster.phase(POD, "sum-master-0") in ("Succeeded", "Failed")

    await eventually(master_ended, seconds=120)
    assert await cluster.phase(POD, "sum-master-0") == "Succeeded"
    lines = (await cluster.logs("sum-master-0")).splitlines()
    ranks = sorted((json.loads(line) for line in lines if line.startswith("{")), key=lambda each: each["rank"])
    assert [(each["host"], each["sum"]) for each in ranks] == [("sum-worker-0", 1111), ("sum-worker-1", 1111)] * 2
    assert all(each["ssh"].endswith(f" {PORT}") for each in ranks)
    await eventually(lambda: cluster.phase(JOB, "sum"), equals="Completed")
    await eventually(lambda: cluster.pods("sum-worker"), "the workers' sshd is stopped", equals={})
