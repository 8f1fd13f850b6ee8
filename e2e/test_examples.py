"""Every file in examples/, applied together to a cluster like the default sandbox's. The nodes are simulated."""

import asyncio
import json
import os
import re
import subprocess
from pathlib import Path

import yaml

from e2e.support import eventually
from pumice.api.kinds import CONFIG_MAP, CRON_JOB, DEPLOYMENT, JOB, JOB_FLOW, POD, SECRET, SERVICE
from pumice_sandbox.nodes import NodeShape, numbered_nodes

FOLDER = Path(__file__).parents[1] / "examples"
FILES = sorted(FOLDER.glob("*.yaml"))


def test_the_table_lists_every_file():
    listed = re.findall(r"^\| \[(.+?)\]\(\1\)", (FOLDER / "README.md").read_text(), re.MULTILINE)
    assert sorted(listed) == sorted(path.name for path in FOLDER.glob("*.*") if path.name != "README.md")


async def test_every_example_starts_with_what_its_framework_needs(pumice, tmp_path):
    await pumice.create(*numbered_nodes(4, NodeShape()))
    applied = await pumice.kubectl("apply", *(f"--filename={path}" for path in FILES))
    assert (applied.returncode, applied.stderr) == (0, "")

    for path in FILES:
        for document in yaml.safe_load_all(path.read_text()):
            if document["kind"] not in ("Queue", "JobTemplate"):
                await STARTS[document["kind"]](pumice, document["metadata"]["name"])

    await check_walkers(pumice)
    await check_pytorch(pumice)
    await check_tensorflow(pumice)
    await check_mpi(pumice)
    await check_ray(pumice)
    await check_paddlepaddle(pumice, tmp_path)
    await check_mindspore(pumice, tmp_path)
    await asyncio.gather(check_policies(pumice), *(check_end(pumice, *each) for each in LAST_TASKS.items()))


async def job_starts(cluster, name):
    async def started():
        pods = await cluster.list(POD, label_selector=f"volcano.sh/job-name={name}")
        return sum(pod["status"]["phase"] in ("Running", "Succeeded") for pod in pods)

    tasks = (await cluster.get(JOB, name))["spec"]["tasks"]
    await eventually(started, f"the pods of {name}", equals=sum(task["replicas"] for task in tasks))


async def cron_job_starts(cluster, name):
    async def run():
        return (await cluster.status(CRON_JOB, name))["active"][0]["name"]

    # As if the last run were long ago, which makes the latest one due.
    await cluster.patch(CRON_JOB, name, {"status": {"lastScheduleTime": "2025-01-01T00:00:00Z"}}, subresource="status")
    await job_starts(cluster, await eventually(run, f"a run of {name}"))


async def job_flow_starts(cluster, name):
    await eventually(lambda: cluster.phase(JOB_FLOW, name), name, equals="Succeed")
    for step in (await cluster.get(JOB_FLOW, name))["spec"]["flows"]:
        await job_starts(cluster, f"{name}-{step['name']}")


async def deployment_starts(cluster, name):
    async def ready():
        return (await cluster.status(DEPLOYMENT, name))["readyReplicas"]

    await eventually(ready, name, equals=(await cluster.get(DEPLOYMENT, name))["spec"]["replicas"])


STARTS = {"Job": job_starts, "CronJob": cron_job_starts, "JobFlow": job_flow_starts, "Deployment": deployment_starts}
LAST_TASKS = {"mpi": "master", "paddle": "trainer", "mindspore": "worker"}


async def container(cluster, pod_name):
    return (await cluster.get(POD, pod_name))["spec"]["containers"][0]


async def variables(cluster, pod_name):
    async def value(entry):
        if source := entry.get("valueFrom", {}).get("configMapKeyRef"):
            return (await cluster.get(CONFIG_MAP, source["name"]))["data"][source["key"]]
        return entry["value"]

    return {entry["name"]: await value(entry) for entry in (await container(cluster, pod_name))["env"]}


async def command(cluster, pod_name):
    """With `$(NAME)` expanded, as a kubelet would."""
    known = await variables(cluster, pod_name)
    words = (await container(cluster, pod_name))["command"]
    return [re.sub(r"\$\((\w+)\)", lambda match: known[match[1]], word) for word in words]


async def variables_in_python(cluster, pod_name, folder):
    """Runs the pod's shell script, with a `python` that only prints its environment."""
    (folder / "python").write_text("#!/bin/sh\nenv\n")
    (folder / "python").chmod(0o755)
    environment = {**await variables(cluster, pod_name), "PATH": f"{folder}{os.pathsep}{os.environ['PATH']}"}
    script = await command(cluster, pod_name)
    printed = await asyncio.to_thread(subprocess.check_output, script, env=environment, text=True)
    return dict(line.split("=", 1) for line in printed.splitlines())


async def check_resolvable(cluster, *hosts):
    """Cluster DNS answers for `hostname.subdomain` if a headless Service named like the subdomain selects the pod."""
    for host in hosts:
        hostname, subdomain = host.split(".")
        pod, service = await cluster.get(POD, hostname), await cluster.get(SERVICE, subdomain)
        assert (pod["spec"]["hostname"], pod["spec"]["subdomain"]) == (hostname, subdomain)
        assert service["spec"]["clusterIP"] == "None"
        assert service["spec"]["selector"].items() <= pod["metadata"]["labels"].items()


async def check_walkers(cluster):
    for index in range(4):
        assert f"/data/walker-{index}" in await command(cluster, f"folding-walker-{index}")


async def check_pytorch(cluster):
    master = {"MASTER_ADDR": "pytorch-master-0.pytorch", "MASTER_PORT": "23456", "WORLD_SIZE": "3"}
    for rank, name in enumerate(["pytorch-master-0", "pytorch-worker-0", "pytorch-worker-1"]):
        assert {**master, "RANK": str(rank)}.items() <= (await variables(cluster, name)).items()
    await check_resolvable(cluster, master["MASTER_ADDR"])


async def check_tensorflow(cluster):
    hosts = [f"tensorflow-worker-{index}.tensorflow" for index in range(3)]
    for index in range(3):
        assert json.loads((await variables(cluster, f"tensorflow-worker-{index}"))["TF_CONFIG"]) == {
            "cluster": {"worker": [f"{host}:2222" for host in hosts]},
            "task": {"type": "worker", "index": index},
        }
    await check_resolvable(cluster, *hosts)


async def check_mpi(cluster):
    hosts = ["mpi-worker-0.mpi", "mpi-worker-1.mpi"]
    assert ",".join(hosts) in await command(cluster, "mpi-master-0")
    assert (await cluster.get(CONFIG_MAP, "mpi-svc"))["data"]["worker.host"] == "\n".join(hosts)
    await check_resolvable(cluster, *hosts)
    keys = (await cluster.get(SECRET, "mpi-ssh"))["data"]
    assert keys["id_rsa"]
    assert keys["authorized_keys"] == keys["id_rsa.pub"]
    for pod in (await cluster.pods("mpi-")).values():
        mounts = {mount["mountPath"]: mount["name"] for mount in pod["spec"]["containers"][0]["volumeMounts"]}
        volumes = {volume["name"]: volume for volume in pod["spec"]["volumes"]}
        assert volumes[mounts["/root/.ssh"]]["secret"]["secretName"] == "mpi-ssh"
        assert volumes[mounts["/etc/volcano"]]["configMap"]["name"] == "mpi-svc"


async def check_ray(cluster):
    assert "ray start --head" in " ".join(await command(cluster, "ray-head-0"))
    assert "--address=ray-head-0.ray:6379" in " ".join(await command(cluster, "ray-worker-1"))
    await check_resolvable(cluster, "ray-head-0.ray")
    service = (await cluster.get(SERVICE, "ray-head-svc"))["spec"]
    assert sorted(port["port"] for port in service["ports"]) == [6379, 8265, 10001]
    selector = ",".join(f"{key}={value}" for key, value in service["selector"].items())
    assert [pod["metadata"]["name"] for pod in await cluster.list(POD, label_selector=selector)] == ["ray-head-0"]


async def check_paddlepaddle(cluster, folder):
    servers = ["paddle-pserver-0.paddle", "paddle-pserver-1.paddle"]
    shared = {"PADDLE_PSERVERS_IP_PORT_LIST": f"{servers[0]}:6170,{servers[1]}:6170", "PADDLE_TRAINERS_NUM": "2"}
    roles = {
        "paddle-pserver-1": {"TRAINING_ROLE": "PSERVER", "POD_IP": servers[1], "PADDLE_PORT": "6170"},
        "paddle-trainer-1": {"TRAINING_ROLE": "TRAINER", "PADDLE_TRAINER_ID": "1"},
    }
    for name, own in roles.items():
        assert (shared | own).items() <= (await variables_in_python(cluster, name, folder)).items()
    await check_resolvable(cluster, *servers)


async def check_mindspore(cluster, folder):
    shared = {"MS_SCHED_HOST": "mindspore-scheduler-0.mindspore", "MS_SCHED_PORT": "8118", "MS_WORKER_NUM": "4"}
    roles = {
        "mindspore-scheduler-0": {"MS_ROLE": "MS_SCHED"},
        "mindspore-worker-3": {"MS_ROLE": "MS_WORKER", "MS_NODE_ID": "3"},
    }
    for name, own in roles.items():
        assert (shared | own).items() <= (await variables_in_python(cluster, name, folder)).items()
    await check_resolvable(cluster, shared["MS_SCHED_HOST"])


async def check_end(cluster, name, last_task):
    """The job's other tasks never exit, and it completes all the same."""
    for pod_name in await cluster.pods(f"{name}-{last_task}-"):
        await cluster.exit_pod(pod_name)
    await eventually(lambda: cluster.phase(JOB, name), name, equals="Completed")


async def check_policies(cluster):
    async def uids():
        pods = await cluster.pods("resilient-")
        assert [pod["status"]["phase"] for pod in pods.values()] == ["Running"] * 4
        return {name: pod["metadata"]["uid"] for name, pod in pods.items()}

    async def replaced_after_failure_of(name):
        async def replaced():
            now = await uids()
            assert await cluster.phase(JOB, "resilient") == "Running"
            return {each for each in now if now[each] != before[each]}

        before = await uids()
        await cluster.exit_pod(name, 1)
        return await eventually(replaced, f"a restart after {name}")

    assert await replaced_after_failure_of("resilient-monitor-0") == {"resilient-monitor-0"}
    assert len(await replaced_after_failure_of("resilient-worker-1")) == 4
    await cluster.exit_pod("resilient-worker-1", 2)
    await eventually(lambda: cluster.phase(JOB, "resilient"), equals="Terminated")
