"""`vcctl` and its stand-alone programs."""

import asyncio
import codecs
import json
import shlex
import subprocess
from datetime import date

import pytest
import yaml
from click.testing import CliRunner

from e2e.support import eventually, job, manifest, pod, queue, task
from e2e.support.commands import PUMICE
from pumice.api import keys, kinds
from pumice.api.objects import Key, parse_time
from pumice_cli.vcctl import commands
from pumice_cli.vcctl.commands import standalone

NOTHING = "No resources found\n"


@pytest.fixture
def run(cluster):
    """Runs a line in this process, checks its exit code, and returns its standard output."""

    async def run(line, code=0, warning="", kubeconfig=cluster.kubeconfig, **variables):
        name, *words = shlex.split(line)
        program = commands.vcctl if name == "vcctl" else getattr(standalone, name)
        variables["KUBECONFIG"] = str(kubeconfig)
        result = await asyncio.to_thread(CliRunner().invoke, program, words, env=variables, catch_exceptions=False)
        assert result.exit_code == code, result.output
        assert warning in result.stderr if warning else not result.stderr
        return result.stdout

    return run


def first_column(text):
    return [line.split()[0] for line in text.splitlines()[1:]]


async def test_a_script_runs_lists_suspends_and_deletes_jobs(pumice, run):
    await pumice.add_nodes(1)
    assert await run("vcctl job list") == await run("vcctl pod list") == await run("vjobs") == NOTHING
    assert await run("vcctl job run -Ntrain -m=2 --replicas=2") == "run job train successfully\n"
    assert await run("vcctl queue create -n research -w 3") == ""
    labels = {"volcano.sh/job-type": "MPI"}
    await pumice.create(job("huge", task("w", 1, cpu=99), namespace="kube-public", queue="research", labels=labels))
    await pumice.create(pod("web", annotations={keys.GROUP_QUEUE_NAME: "default"}))
    await eventually(lambda: pumice.phase(kinds.JOB, "train"), equals="Running")
    await eventually(lambda: pumice.phase(kinds.POD, "web"), equals="Running")
    await eventually(lambda: pumice.phase(kinds.JOB, "huge", "kube-public"), equals="Pending")

    day = date.fromtimestamp(parse_time((await pumice.get(kinds.JOB, "train"))["metadata"]["creationTimestamp"]))
    assert await run("vcctl job list") == (
        "Name    Creation       Phase       JobType     Replicas    Min   Pending   Running   Succeeded   Failed    "
        "Unknown     RetryCount\n"
        f"train   {day}     Running     Batch       2           2     0         2         0           "
        "0         0           0         \n"
    )
    everywhere = await run("vcctl job list --all-namespaces=true")
    assert everywhere.startswith("Namespace     Name    Creation")
    assert everywhere.splitlines()[2].split()[:5:4] == ["kube-public", "MPI"]
    assert everywhere == await run("vjobs --all-namespaces")
    assert first_column(await run("vcctl job list --all-namespaces -q research")) == ["kube-public"]
    assert first_column(await run("vcctl -n kube-public job list --all-namespaces=false --selector ug")) == ["huge"]
    assert await run("vcctl job list -S other") == NOTHING

    pods = ["train-default0-0", "train-default0-1"]
    listed = await run("vcctl pod list")
    assert listed.startswith("Name                    Ready      Status         Restart  Age")
    assert [line.split()[:4] for line in listed.splitlines()[1:]] == [[name, "1/1", "Running", "0"] for name in pods]
    assert first_column(await run("vcctl pod list -q default")) == [*pods, "web"]
    assert first_column(await run("vcctl pod list -j train -q default")) == pods
    mismatch = "Failed to list pod: the input vcjob train does not match the queue research\n"
    assert await run("vcctl pod list -j train -q research", 255) == mismatch

    async def counted():
        assert await run("vcctl queue get -n default") == (
            "Name                     Weight  State   Parent  Inqueue Pending Running Unknown Completed\n"
            "default                  1       Open    root    0       0       2       0       0       \n"
        )
        return True

    await eventually(counted)
    assert (await run("vqueues -n default")).split()[7:] == ["default", "1", "Open", "0", "0", "2", "0"]

    assert await run("vcctl job suspend -N train") == ""
    await eventually(lambda: pumice.phase(kinds.JOB, "train"), equals="Aborted")
    await eventually(lambda: pumice.events("train"))
    view = await run("vcctl job view -N train")
    assert view.startswith("Name:       \ttrain\nNamespace:  \tdefault\nLabels:     \t<none>\n")
    assert "  State:\n    Phase:\tAborted\n" in view
    assert "Events:\nType           \tReason" in view
    assert await run("vresume -n train") == ""
    await eventually(lambda: pumice.phase(kinds.JOB, "train"), equals="Running")
    assert "Phase:\tRunning" in await run("vjobs -n train")

    assert await run("vcctl job delete -N train") == "delete job train successfully\n"
    assert await run("vcancel -n huge -N kube-public") == "cancel job huge successfully\n"
    assert await run("vcctl job list --all-namespaces") == NOTHING
    missing = 'Failed to delete job: jobs.batch.volcano.sh "train" not found\n'
    assert await run("vcctl job delete -N train", 255) == missing
    assert (await run("vcctl job run -N odd -m 3", 255)).startswith("Failed to run job: admission webhook")

    assert await run("vcctl queue operate -n research -a update -w 7") == ""
    assert (await pumice.get(kinds.QUEUE, "research"))["spec"]["weight"] == 7
    for action, state in [("close", "Closed"), ("open", "Open")]:
        assert await run(f"vcctl queue operate -n research -a {action}") == ""
        await eventually(lambda: pumice.phase(kinds.QUEUE, "research"), equals=state)
    assert await run("vcctl queue delete -n research") == ""
    assert first_column(await run("vcctl queue list")) == ["default", "root"]


async def test_what_is_stored(cluster, run):
    """No service runs, so nothing is defaulted or carried out."""
    variables = {"VOLCANO_DEFAULT_IMAGE": "alpine", "VOLCANO_DEFAULT_JOB_NAMESPACE": "kube-public"}
    await run("""vsub -n a -c "sh -c 'echo hi'" -L '' -S mine""", VOLCANO_SCHEDULER_NAME="overruled", **variables)
    stored = await cluster.get(kinds.JOB, "a", "kube-public")
    [only] = stored["spec"]["tasks"]
    assert (stored["spec"]["schedulerName"], only["replicas"], only.get("name")) == ("mine", 1, None)
    assert only["template"]["metadata"]["labels"] == {"job.volcano.sh": "a"}
    [container] = only["template"]["spec"]["containers"]
    assert (container["image"], container["command"]) == ("alpine", ["sh", "-c", "echo hi"])
    assert container["resources"] == {"requests": {"cpu": "1", "memory": "100Mi"}, "limits": {}}

    await run("vsuspend -n a -N kube-public")
    [command] = await cluster.list(kinds.COMMAND, "kube-public")
    assert (command["action"], command["metadata"]["generateName"]) == ("AbortJob", "a-abortjob-")
    assert command["metadata"]["ownerReferences"] == [command["target"]]
    assert (command["target"]["uid"], command["target"]["controller"]) == (stored["metadata"]["uid"], True)

    await run("vcctl queue create -S Closed", warning="no effect")
    await run("vcctl queue operate -n test -a close")
    [command] = await cluster.list(kinds.COMMAND, "default")
    assert (command["action"], command["target"]["name"]) == ("CloseQueue", "test")

    await cluster.create(job("marked", task("w", 1, annotations={"x": "\x1b[2J"}), annotations={"y": "\x9b2J"}))
    assert not {"\x1b", "\x9b"} & set(await run("vcctl job view -N marked"))
    for name in (".", "..", "a/b"):
        assert "cannot be the name" in await run(f"vcctl job delete -N {name}", 255)
    nobody = cluster.control_plane.kubeconfig_for("nobody")
    assert "is forbidden" in await run("vcctl job list", 255, kubeconfig=nobody)
    await run(f"vcctl -k {cluster.kubeconfig} job list", kubeconfig=nobody)

    rules = [{"apiGroups": [kinds.QUEUE.group], "resources": ["queues"], "verbs": ["get"]}]
    role, user = {"kind": "ClusterRole", "name": "queues"}, {"kind": "User", "name": "nobody"}
    binding = manifest(kinds.CLUSTER_ROLE_BINDING, "queues", roleRef=role, subjects=[user])
    await cluster.create(manifest(kinds.CLUSTER_ROLE, "queues", rules=rules), binding)
    await cluster.client.patch(kinds.QUEUE, Key("", "test"), {"status": {"running": 7}}, subresource="status")
    assert " 7 " in await eventually(lambda: run("vcctl queue get -n test", kubeconfig=nobody))

    installed = [PUMICE.with_name("vjobs"), "-k", cluster.kubeconfig, "-s", cluster.control_plane.url]
    assert first_column(await asyncio.to_thread(subprocess.check_output, installed, text=True)) == ["marked"]


SAVED = {
    "crlf": lambda body: yaml.dump(body).replace("\n", "\r\n").encode(),
    "bom": lambda body: codecs.BOM_UTF8 + yaml.dump(body).encode(),
    "utf16": lambda body: yaml.dump(body).encode("utf-16"),
    "empty-documents": lambda body: f"---\n# note\n---\n{yaml.dump(body)}---\n".encode(),
    "json": lambda body: json.dumps(body).encode(),
    "list": lambda body: yaml.dump({"apiVersion": "v1", "kind": "List", "items": [body]}).encode(),
}


async def test_files(cluster, run, tmp_path):
    path = tmp_path / "job.yaml"
    for name, save in SAVED.items():
        path.write_bytes(save(job(name, task("w", 2))))
        assert await run(f"vcctl job run -f {path}") == f"run job {name} successfully\n"
    assert len({json.dumps(each["spec"]) for each in await cluster.list(kinds.JOB)}) == 1

    path.write_text(yaml.dump_all([queue("lab"), job("bom", task("w", 1)), job("next", task("w", 1))]))
    assert await run(f"vcctl job run -f {path}", 255, warning="Queue lab") == (
        'run job next successfully\nFailed to run job: jobs.batch.volcano.sh "bom" already exists\n'
    )
    assert "not in 'other'" in await run(f"vcctl job run -f {path} -n other", 255)

    exported = job("own", task("w", 1), namespace="kube-public", labels={"volcano.sh/job-type": "twelve-wide1"})
    owner = {"apiVersion": "v1", "kind": "ConfigMap", "name": "elsewhere", "uid": "gone"}
    exported["metadata"] |= {"uid": "old", "resourceVersion": "7", "ownerReferences": [owner]}
    path.write_text(yaml.dump(exported))
    await run(f"vcctl job run -f {path}")
    assert "ownerReferences" not in (await cluster.get(kinds.JOB, "own", "kube-public"))["metadata"]
    assert " twelve-wide1 1 " in await run("vcctl job list -n kube-public")

    templates = [manifest(kinds.JOB_TEMPLATE, name, spec={"tasks": [task("w", 1)]}) for name in ("a", "b")]
    path.write_text(yaml.dump_all(templates))
    created = "Created JobTemplate: default/a\nCreated JobTemplate: default/b\n"
    assert await run(f"vcctl jobtemplate create -f {path}") == created
    assert await run("vcctl jobtemplate get -N b") == "Name    Namespace    \nb       default      \n"
    assert (await run("vcctl jobtemplate describe")).count("kind: JobTemplate") == 2
    unplaced = tmp_path / "unplaced.yaml"
    unplaced.write_text(yaml.dump(templates[0] | {"metadata": {"name": "a"}}))
    assert '"a" not found' in await run(f"vcctl jobtemplate delete -f {unplaced} -n kube-public", 255)
    assert await run(f"vcctl jobtemplate delete -f {path}") == created.replace("Created", "Deleted")
    assert "holds no JobFlow" in await run(f"vcctl jobflow create -f {path}", 255)

    path.write_text(yaml.dump(manifest(kinds.JOB_FLOW, "study", spec={"flows": [{"name": "a"}]})))
    assert await run(f"vcctl jobflow create --file={path}") == "Created JobFlow: default/study\n"
    listed = await run("vcctl jobflow list --all-namespaces")
    assert listed.split()[:6] == ["Name", "Namespace", "Phase", "Age", "study", "default"]
    described = json.loads(await run("vcctl jobflow describe -N study -o json"))
    assert (described["kind"], "managedFields" in described["metadata"]) == ("JobFlow", False)
    assert await run("vcctl jobflow delete -N study") == "Deleted JobFlow: default/study\n"
    assert await run("vcctl jobflow list") == await run("vcctl jobtemplate list") == NOTHING
