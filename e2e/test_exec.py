"""Containers' commands, really run as by `pumice sandbox up --exec`."""

import asyncio
import base64
import os
import ssl
from contextlib import suppress

import aiohttp
import psutil
import pytest

from e2e.support import eventually, manifest, stays
from e2e.support.containers import UNTIL_DELETED, container, ends, first_status, pod, prints
from pumice.api.kinds import (
    CONFIG_MAP,
    NODE,
    PERSISTENT_VOLUME,
    PERSISTENT_VOLUME_CLAIM,
    POD,
    SECRET,
    SERVICE,
    SERVICE_ACCOUNT,
)
from pumice_sandbox.storage import DEFAULT_CLASS, Provisioner
from pumice_sandbox.tasks import in_background


@pytest.fixture
async def cluster(cluster, bubblewrap, monkeypatch):
    monkeypatch.setenv("USERS_OWN_TOKEN", "private")
    await cluster.run_commands(bubblewrap)
    await cluster.add_nodes(1)
    return cluster


def host_path(name, path):
    return {"name": name, "hostPath": {"path": str(path)}}


def running_commands():
    commands = []
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            commands.append(" ".join(process.cmdline()))
    return "\n".join(commands)


async def test_a_command_gets_its_variables_and_files_and_nothing_of_the_user(cluster, tmp_path):
    (tmp_path / "input").write_text("from the host\n")
    sandbox = cluster.control_plane.workspace.folder
    script = f"""
        echo "$0" "$COLOUR" "$PASSWORD" "$WHERE" "$CPUS" "$PWD" "$(id -u)" "$(uname -n)"
        cat /etc/app/colour /usr/share/one-file /etc/app/keys/password; stat -c ' %a' /etc/app/keys/password
        cat /about/labels; echo; cat /host/input
        for place in /host/input /host/new /etc/app/colour; do touch $place 2>/dev/null && exit 1; done
        test -w /usr/bin && exit 3
        echo scratch > /made/by/the/node/file; echo gone > /tmp/file; echo kept > /dev/stderr
        test -e {tmp_path} -o -e /etc/shadow -o -e {cluster.control_plane.kubeconfig} && exit 2
        test -z "$(ls -A /around/{sandbox.name})"
        cat /proc/*/environ | grep -c USERS_OWN_TOKEN || :
    """
    main = container(
        script,
        args=["$(COLOUR)-$$(COLOUR)"],
        workingDir="/usr/src/here",
        resources={"limits": {"cpu": "1500m"}},
        securityContext={"runAsUser": 1234},
        envFrom=[{"configMapRef": {"name": "settings"}}],
        env=[
            {"name": "PASSWORD", "valueFrom": {"secretKeyRef": {"name": "keys", "key": "password"}}},
            {"name": "WHERE", "valueFrom": {"fieldRef": {"fieldPath": "spec.nodeName"}}},
            {"name": "CPUS", "valueFrom": {"resourceFieldRef": {"resource": "limits.cpu"}}},
        ],
        mounts=[
            ("settings", "/etc/app"),
            ("settings", "/usr/share/one-file", "colour"),
            ("keys", "/etc/app/keys"),
            ("about", "/about"),
            ("host", "/host"),
            ("around", "/around"),
            ("absent", "/made/by/the/node"),
        ],
    )
    volumes = [
        {"name": "settings", "configMap": {"name": "settings", "items": [{"key": "COLOUR", "path": "colour"}]}},
        {"name": "keys", "secret": {"secretName": "keys", "defaultMode": 0o400}},
        {"name": "about", "downwardAPI": {"items": [{"path": "labels", "fieldRef": {"fieldPath": "metadata.labels"}}]}},
        host_path("host", tmp_path),
        host_path("around", sandbox.parent),
        host_path("absent", tmp_path / "absent"),
    ]
    await cluster.create(
        manifest(CONFIG_MAP, "settings", data={"COLOUR": "red"}),
        manifest(SECRET, "keys", stringData={"password": "sesame"}),
        pod("reader", main, labels={"app": "x"}, volumes=volumes),
    )
    await ends(cluster, "reader", "Succeeded")
    assert (await cluster.logs("reader")).splitlines() == [
        "red-$(COLOUR) red sesame n0 2 /usr/src/here 1234 reader",
        "redredsesame 400",
        'app="x"',
        "from the host",
        "kept",
        "0",
    ]
    assert await cluster.logs("reader", "--tail=1") == "0\n"
    assert [path.name for path in tmp_path.iterdir()] == ["input"]


async def test_a_locked_down_container_runs_pumice_and_writes_only_to_its_volumes(cluster):
    script = """
        for place in /file /tmp/file /root/file /etc/file; do touch $place 2>/dev/null && exit 1; done
        touch /scratch/file; pumice-scheduler --help > /dev/null; echo $PUMICE_LISTEN_HOST
    """
    security = {"readOnlyRootFilesystem": True, "runAsNonRoot": True, "runAsUser": 1000}
    main = container(script, mounts=[("v", "/scratch")], securityContext=security)
    await cluster.create(pod("locked", main, volumes=[{"name": "v", "emptyDir": {}}]))
    await ends(cluster, "locked", "Succeeded")
    assert (await cluster.logs("locked")).split() == [(await cluster.status(POD, "locked"))["podIP"]]


async def test_containers_start_in_order_restart_and_end_as_their_policies_say(cluster):
    shared = {"volumes": [{"name": "shared", "emptyDir": {}}]}
    mounts = [("shared", "/shared")]
    sidecar = "trap 'exit 7' TERM; touch /shared/served; sleep 600 & wait"
    await cluster.create(
        pod(
            "ordered",
            container("cat /shared/first", mounts=mounts),
            container("until test -e /shared/served; do sleep 0.05; done", "second", mounts),
            initContainers=[
                container("sleep 0.2; echo one > /shared/first", "first", mounts),
                container(sidecar, "sidecar", mounts, restartPolicy="Always"),
            ],
            **shared,
        ),
        pod(
            "retried",
            container("cd /shared; echo >> runs; wc -l < runs; test $(wc -l < runs) = 2", mounts=mounts),
            restartPolicy="OnFailure",
            **shared,
        ),
        pod("failing", container("sleep 600 & exit 42")),
        pod("killer", container("kill -9 0")),
        pod("unprepared", container("true"), initContainers=[container("exit 3", "prepare")]),
    )
    await ends(cluster, "ordered", "Succeeded")
    assert await cluster.logs("ordered", "-c", "main") == "one\n"
    early = (await cluster.status(POD, "ordered"))["initContainerStatuses"]
    assert [each["state"]["terminated"]["exitCode"] for each in early] == [0, 7]

    await ends(cluster, "retried", "Succeeded")
    assert (await first_status(cluster, "retried"))["restartCount"] == 1
    assert (await cluster.logs("retried", "--previous"), await cluster.logs("retried")) == ("1\n", "2\n")

    for name, code in ("failing", 42), ("killer", 137):
        await ends(cluster, name, "Failed")
        assert (await first_status(cluster, name))["state"]["terminated"]["exitCode"] == code
    await ends(cluster, "unprepared", "Failed")
    assert "waiting" in (await first_status(cluster, "unprepared"))["state"]


async def test_a_container_that_cannot_start_says_why(cluster, tmp_path):
    late = {"envFrom": [{"secretRef": {"name": "late"}}]}
    binary = {"envFrom": [{"secretRef": {"name": "binary"}}]}
    await cluster.create(
        manifest(SECRET, "binary", data={"KEY": base64.b64encode(b"a\0--bind").decode()}),
        pod("no-command", container("", command=[])),
        pod("no-program", container("", command=["no-such-program"])),
        pod("no-secret", container("true", **late)),
        pod("root", container("true"), securityContext={"runAsNonRoot": True}),
        pod("nul", container("true", **binary)),
        pod("no-map", container("true", mounts=[("v", "/v")]), volumes=[{"name": "v", "configMap": {"name": "gone"}}]),
        pod(
            "link",
            container("touch /out/file", mounts=[("v", "/out", "link")]),
            initContainers=[container(f"ln -s {tmp_path} /v/link", "plant", [("v", "/v")])],
            volumes=[{"name": "v", "emptyDir": {}}],
        ),
        pod(
            "volume-is-link",
            container("touch /out/file", mounts=[("inner", "/out")]),
            initContainers=[container(f"rmdir /v/inner; ln -s {tmp_path} /v/inner", "plant", [("outer", "/v")])],
            volumes=[host_path("outer", tmp_path / "absent"), host_path("inner", tmp_path / "absent/inner")],
        ),
        pod(
            "keys",
            container("true", mounts=[("v", "/v")]),
            volumes=[host_path("v", cluster.control_plane.kubeconfig)],
        ),
    )
    for name, (reason, words) in {
        "no-command": ("CreateContainerError", "no command specified"),
        "no-program": ("StartError", "no-such-program: No such file"),
        "no-secret": ("CreateContainerConfigError", 'secret "late" not found'),
        "root": ("CreateContainerConfigError", "has runAsNonRoot and would run as root"),
        "nul": ("CreateContainerConfigError", "KEY holds a NUL"),
        "no-map": ("ContainerCreating", 'volume "v": configmap "gone" not found'),
        "link": ("CreateContainerConfigError", "leads out of its volume"),
        "volume-is-link": ("CreateContainerConfigError", "leads out of its volume"),
        "keys": ("CreateContainerConfigError", "the sandbox's own folder"),
    }.items():

        async def explained(name=name, reason=reason, words=words):
            [state] = (await first_status(cluster, name))["state"].values()
            assert (state["reason"], words in state["message"]) == (reason, True), state
            return True

        await eventually(explained, name)
    assert await cluster.phase(POD, "no-program") == "Failed"
    assert "no command specified" in (await cluster.kubectl("logs", "no-command")).stderr

    await cluster.create(manifest(SECRET, "late"))
    await ends(cluster, "no-secret", "Succeeded")
    await cluster.delete(POD, "no-map")
    await eventually(lambda: cluster.pods("no-map"), equals={})


async def test_deletion_is_graceful_and_nothing_is_left_running(cluster):
    marker = f"600.{os.getpid()}"
    await cluster.create(
        pod("polite", container("trap 'echo bye; exit' TERM; echo hello; sleep 600 & wait")),
        pod("stubborn", container("trap '' TERM; echo hello; sleep 600")),
        pod("forgotten", container(f"setsid sleep {marker} & echo hello; wait")),
    )
    for name in ("polite", "stubborn", "forgotten"):
        await prints(cluster, name, "hello")

    plane = cluster.control_plane
    follow = [plane.programs / "kubectl", f"--kubeconfig={plane.kubeconfig}", "--cache-dir=", "logs", "-f", "polite"]
    follower = await asyncio.create_subprocess_exec(*follow, stdout=asyncio.subprocess.PIPE)
    assert await follower.stdout.readline() == b"hello\n"
    await cluster.delete(POD, "polite", grace_seconds=600)
    await cluster.delete(POD, "stubborn", grace_seconds=600)
    assert await follower.communicate() == (b"bye\n", None)
    await eventually(lambda: cluster.pods("polite"), equals={})
    await stays(lambda: cluster.phase(POD, "stubborn"), equals="Running", seconds=0.3)
    await cluster.delete(POD, "stubborn", grace_seconds=1)
    await eventually(lambda: cluster.names(POD), equals=["forgotten"])

    assert marker in running_commands()
    await cluster.stop_kubelets()
    assert marker not in running_commands()


async def test_a_name_follows_its_pod_and_files_follow_their_config_map(cluster):
    def member(name, script, **spec):
        main = container(script, mounts=[("v", "/v")])
        volumes = [{"name": "v", "configMap": {"name": "settings"}}]
        return pod(name, main, labels={"in": "ring"}, hostname=name, subdomain="ring", volumes=volumes, **spec)

    await cluster.create(
        manifest(SERVICE, "ring", spec={"clusterIP": "None", "selector": {"in": "ring"}}),
        manifest(CONFIG_MAP, "settings", data={"size": "small\n"}),
        member("asker", "while sleep 0.1; do getent hosts peer.ring || echo unknown; cat /v/size; done"),
    )
    await prints(cluster, "asker", "unknown\nsmall")
    # A pod whose names cannot be written holds up no other.
    broken = await cluster.create(pod("broken", container(f"echo hello; {UNTIL_DELETED}")))
    await prints(cluster, "broken", "hello")
    (cluster.control_plane.workspace.folder / "pods" / broken["metadata"]["uid"] / "hosts").unlink()
    await cluster.patch(CONFIG_MAP, "settings", {"data": {"size": "large\n"}})
    addresses = {(await cluster.status(POD, "asker"))["podIP"]}
    for _ in range(2):
        await cluster.create(member("peer", UNTIL_DELETED))
        await eventually(lambda: cluster.phase(POD, "peer"), equals="Running")
        address = (await cluster.status(POD, "peer"))["podIP"]
        await prints(cluster, "asker", f"{address} ")
        addresses.add(address)
        await cluster.delete(POD, "peer")
        await eventually(lambda: cluster.pods("peer"), equals={})
    assert len(addresses) == 3
    await prints(cluster, "asker", "unknown\nlarge")


async def test_a_claim_outlives_its_pods(cluster):
    def user(name, script):
        volumes = [{"name": "v", "persistentVolumeClaim": {"claimName": "data"}}]
        return pod(name, container(script, mounts=[("v", "/data")]), volumes=volumes)

    wanted = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
    async with in_background(Provisioner(cluster.client).run()):
        claim = manifest(PERSISTENT_VOLUME_CLAIM, "data", spec={**wanted, "storageClassName": "simulated"})
        await cluster.create(DEFAULT_CLASS, claim, user("writer", "echo saved > /data/file"))
        await ends(cluster, "writer", "Succeeded")
        await cluster.delete(POD, "writer")
        await cluster.create(user("reader", "grep saved /data/file"))
        await ends(cluster, "reader", "Succeeded")
        await cluster.delete(POD, "reader")
        await cluster.delete(PERSISTENT_VOLUME_CLAIM, "data")
        await eventually(lambda: cluster.names(PERSISTENT_VOLUME), equals=[])


async def test_a_projected_token_is_valid_and_logs_are_for_the_api_server_alone(cluster):
    volumes = [{"name": "v", "projected": {"sources": [{"serviceAccountToken": {"path": "token"}}]}}]
    main = container("cat /run/secrets/token", mounts=[("v", "/var/run/secrets")])
    await cluster.create(
        manifest(SERVICE_ACCOUNT, "reader"), pod("holder", main, serviceAccountName="reader", volumes=volumes)
    )
    await ends(cluster, "holder", "Succeeded")
    review = {"spec": {"token": await cluster.logs("holder")}}
    answer = await cluster.client.request("POST", "/apis/authentication.k8s.io/v1/tokenreviews", review)
    assert answer["status"]["user"]["username"] == "system:serviceaccount:default:reader"

    port = (await cluster.status(NODE, "n0"))["daemonEndpoints"]["kubeletEndpoint"]["Port"]
    trust = ssl.create_default_context(cadata=cluster.control_plane.authority.certificate.decode())
    async with aiohttp.ClientSession() as http:
        with pytest.raises(aiohttp.ClientConnectionError):
            await http.get(f"https://127.0.0.1:{port}/containerLogs/default/holder/main", ssl=trust)
