"""Pod templates, the other kinds and the limits, as a real API server and kubectl show them."""

import asyncio
import json
import random
import select
import socket

import pytest

from e2e.support import eventually, job, manifest, pod, queue, task
from pumice.api import kinds
from pumice.kube.errors import ApiError
from pumice_admission import trials
from pumice_admission.registration import webhook_configurations
from pumice_admission.rules.likeness import checked_part
from pumice_admission.rules.limits import MAX_REPLICAS, MAX_SPEC_BYTES, MAX_TASKS

DRY_RUN = {"dryRun": "All"}
STRICT = DRY_RUN | {"fieldValidation": "Strict"}
POD = "spec.tasks[0].template.spec"
CONTAINER = f"{POD}.containers[0]"


def container(**fields):
    return task("w", 1, containers=[{"name": "main", "image": "busybox", **fields}])


async def refusal(cluster, body, kind=kinds.JOB, query=STRICT):
    with pytest.raises(ApiError) as error:
        await cluster.client.create(kind, body, query=query)
    return error.value.message


async def kubectl(cluster, body, *command):
    return await cluster.kubectl(*command, "-f", "-", input=json.dumps(body))


async def checks(cluster, result):
    return await cluster.admission.metric("pumice_admission_template_checks_total", result=result)


async def faults(cluster):
    status, report = await cluster.admission.readyz()
    assert status == 200
    return " ".join(fault["message"] for fault in report["faults"])


@pytest.fixture
async def hooked(cluster):
    await cluster.create(queue("default"))
    await cluster.admission.start()
    return cluster


FAULTY = [
    (container(livenessProbe={"exce": {}}), f"{CONTAINER}.livenessProbe.exce: unknown field"),
    (container(**{'a", b': 1}), f'{CONTAINER}.a", b: unknown field'),
    (container(imagee="a", imagePullPolicy="always"), f"{CONTAINER}.imagePullPolicy: Unsupported value"),
    (container(image=None), f"{CONTAINER}.image: Required value"),
    (container(volumeMounts=[{"name": "j-svc", "mountPath": "/a"}]), f"{CONTAINER}.volumeMounts[0].name: Not found"),
    (container(env=[{"name": "A", "value": "1"}, {"name": "B", "value": 2}]), "env[1].value: must be a string"),
    (container(args=["sleep", 60]), f"{CONTAINER}.args[1]: must be a string"),
    (container(command="sleep 60"), f"{CONTAINER}.command: must be a list"),
    (container(readinessProbe={"httpGet": {"port": 1.5}}), "httpGet.port: must be a whole number"),
    (task("w", 1, nodeSelector={"gpu": True}), f"{POD}.nodeSelector[gpu]: must be a string"),
    (task("w", 1, volumes=[{"name": "a", "emptyDir": {"sizeLimit": "1GB"}}]), "volumes[0].emptyDir.sizeLimit: '1GB'"),
    (task("w", 1, volumes=[{"name": "a", "emptyDir": {"sizeLimit": "1ki"}}]), "volumes[0].emptyDir.sizeLimit: '1ki'"),
    (container(name="Main", resources={"limits": {"cpu": -1}}), f"{CONTAINER}.name: Invalid value"),
    (task("w", 1, labels={"a": "b c"}), "spec.tasks[0].template.metadata.labels: Invalid value"),
]
SOUND = [
    container(resources={"limits": {"cpu": 0.5, "nvidia.com/gpu": 1}, "requests": {"memory": "0M"}}, env=None),
    container(securityContext={"privileged": True}),
    container(volumeMounts=[{"name": "j-svc", "mountPath": "/hosts"}, {"name": "j-ssh", "mountPath": "/keys"}]),
    task("w", 1, hostNetwork=True, containers=[{"name": "a", "image": "b", "ports": [{"containerPort": 80}]}]),
]


async def test_templates_are_validated_as_kubernetes_would(hooked):
    for faulty, words in FAULTY:
        assert words in await refusal(hooked, job("j", faulty))
    for sound in SOUND:
        await hooked.client.create(kinds.JOB, job("j", sound, plugins={"svc": [], "ssh": []}), query=STRICT)
    lenient = await refusal(hooked, job("j", container(imagee="a", workingDir=1)), query=DRY_RUN)
    assert lenient.endswith(f"{CONTAINER}.workingDir: must be a string: put it in quotes")

    typo, words = job("j", container(imagee="a")), f"{CONTAINER}.imagee: unknown field"
    for command in (["apply"], ["apply", "--server-side"]):
        refused = await kubectl(hooked, typo, *command)
        assert (refused.returncode, words in refused.stderr) == (1, True)
    warned = await kubectl(hooked, typo, "apply", "--validate=warn")
    assert (warned.returncode, warned.stderr.startswith(f"Warning: {words}")) == (0, True)
    scaled = await kubectl(hooked, job("j", container(imagee="a") | {"replicas": 3}), "apply")
    assert (scaled.returncode, scaled.stderr) == (0, "")

    tried = await checks(hooked, "tried")
    sweep = [
        container(image=f"sweep:{n}", args=[f"--seed={n}"], resources={"limits": {"memory": f"{n + 1}Gi"}})
        for n in range(11)
    ]
    twins = [job("t", each, each | {"name": "b"}, plugins={"svc": []}) for each in sweep]
    await asyncio.gather(*(hooked.client.create(kinds.JOB, twin, query=DRY_RUN) for twin in twins[1:]))
    await hooked.client.create(kinds.JOB, twins[0], query=DRY_RUN)
    assert await checks(hooked, "tried") == tried + 1
    assert await hooked.names(kinds.POD_TEMPLATE) == []


async def test_templates_that_share_a_dry_run_would_get_the_same_report(cluster):
    dice = random.Random(0)
    amounts = [0, 1, 0.5, "1500m", "1.0001", "2", "1G", "1Gi", "999999Ti", "10E", "100Ei", -1, "1GB", None]

    def drawn():
        resource = dice.choice(["cpu", "memory", "ephemeral-storage", "hugepages-2Mi", "nvidia.com/gpu"])
        sides = dice.choice([["requests"], ["limits"], ["requests", "limits"]])
        image = dice.choice(["a", "A/b:c@d", "a:latest", "!", "", " a"])
        template = container(image=image, resources={side: {resource: dice.choice(amounts)} for side in sides})
        whole = {"resources": {"limits": {"cpu": 1, "memory": "1Gi"}}} if dice.random() < 0.1 else {}
        return {"spec": template["template"]["spec"] | whole}

    async def report_on(template):
        (report,) = await trials.TemplateTrials(cluster.client).reports("default", [template])
        assert not report.why_unchecked
        return sorted(report.unknown), sorted(report.mistyped), sorted(report.invalid)

    pairs = [(each, checked_part(each)) for each in (drawn() for _ in range(400))]
    blanked = [(each, part) for each, part in pairs if each != part]
    assert len(blanked) > 200
    for each, part in blanked:
        assert await report_on(each) == await report_on(part), each


async def test_the_other_kinds_are_checked(hooked):
    spec = job("", container(imagee="a"))["spec"]
    steps = [{"name": "a", "patch": {"jobSpec": spec}}]
    for kind, own, path in (
        (kinds.CRON_JOB, {"schedule": "@daily", "jobTemplate": {"spec": spec}}, "spec.jobTemplate.spec"),
        (kinds.JOB_TEMPLATE, spec, "spec"),
        (kinds.VOLCANO_JOB, spec | {"queue": "later"}, "spec"),
        (kinds.JOB_FLOW, {"flows": steps}, "spec.flows[0].patch.jobSpec"),
    ):
        body = manifest(kind, "a", spec=own)
        assert f": {path}.tasks[0].template.spec.containers[0].imagee: unknown" in await refusal(hooked, body, kind)
        await hooked.create(body)
        await hooked.client.replace(kind, await hooked.get(kind, "a") | {"spec": own})

    members = [{"type": "Node", "selector": {"regexMatch": {"pattern": "(?!a)"}}}]
    hyper_node = manifest(kinds.HYPER_NODE, "h", spec={"tier": 1, "members": members})
    assert "member regexMatch pattern is invalid" in await refusal(hooked, hyper_node, kinds.HYPER_NODE)
    assert "re2" not in hooked.admission.log()


async def test_limits_and_a_job_of_as_many_different_tasks_as_they_allow(hooked):
    def tiny(count):
        return [{"template": {"spec": {"containers": [{"name": f"a{n}", "image": "i"}]}}} for n in range(count)]

    assert f"at most {MAX_REPLICAS} replicas" in await refusal(hooked, job("j", task("w", 2**31 - 1), minAvailable=1))
    assert f"at most {MAX_TASKS} tasks" in await refusal(hooked, job("j", *tiny(MAX_TASKS + 1)))
    assert f"at most {MAX_SPEC_BYTES} bytes" in await refusal(hooked, job("j", container(args=["x" * MAX_SPEC_BYTES])))
    assert "limit is 3145728" in await refusal(hooked, job("j", container(args=["x" * 3 * 2**20])))
    stored = await hooked.client.create(kinds.JOB, job("j", *tiny(MAX_TASKS)), query=STRICT)
    assert len(stored["spec"]["tasks"]) == MAX_TASKS


async def test_a_dry_run_that_cannot_be_made_only_warns(cluster):
    async def grant(name, group, resource, *verbs):
        rule = {"apiGroups": [group], "resources": [resource], "verbs": verbs}
        role = {"apiGroup": kinds.CLUSTER_ROLE.group, "kind": "ClusterRole", "name": name}
        await cluster.create(
            manifest(kinds.CLUSTER_ROLE, name, rules=[rule]),
            manifest(kinds.CLUSTER_ROLE_BINDING, name, roleRef=role, subjects=[{"kind": "User", "name": "webhook"}]),
        )

    async def lacks_the_right():
        return "no right to create podtemplates" in await faults(cluster)

    await cluster.create(queue("default"))
    await grant("queues", kinds.QUEUE.group, "queues", "get", "list", "watch")
    await cluster.admission.start(kubeconfig=cluster.control_plane.kubeconfig_for("webhook"))
    await eventually(lacks_the_right)
    typo = job("j", container(imagee="a"))
    warned = await kubectl(cluster, typo, "create", "--dry-run=server")
    assert warned.returncode == 0
    for words in ("only partly checked", "cannot create resource", f"{CONTAINER}.imagee"):
        assert words in warned.stderr

    await grant("templates", "", "podtemplates", "create")
    await eventually(lacks_the_right, equals=False)
    assert "imagee: unknown field" in await refusal(cluster, typo)

    quota, none = kinds.Kind("v1", "ResourceQuota", "resourcequotas"), {"count/podtemplates": "0"}
    await cluster.create(manifest(quota, "none", spec={"hard": none}))
    await cluster.patch(quota, "none", {"status": {"hard": none, "used": none}}, subresource="status")
    fresh = (job("j", container(name=f"new{number}")) for number in range(1000))

    async def warns_of_the_quota():
        created = await kubectl(cluster, next(fresh), "create", "--dry-run=server")
        return created.returncode == 0 and "exceeded quota" in created.stderr

    await eventually(warns_of_the_quota)
    assert not await lacks_the_right()


async def test_resource_groups_follow_their_file(cluster, tmp_path):
    async def pool():
        stored = await cluster.client.create(kinds.POD, pod("p"), query=DRY_RUN)
        return stored["spec"].get("nodeSelector", {}).get("pool")

    async def shows(words):
        return words in await faults(cluster)

    file = tmp_path / "volcano-admission.conf"
    await cluster.create(queue("default"))
    await cluster.admission.start(f"--admission-conf={file}", hooks=["/pods/mutate"])
    assert await shows("No such file")
    assert await pool() is None

    file.write_text(
        "resourceGroups:\n- object: {key: namespace, value: [default]}\n  labels: {pool: infra}\n"
        "  tolerations: [{key: a, operator: Exists, effect: NoExecute, tolerationSeconds: 5}]\n"
    )
    await eventually(pool, equals="infra")
    assert await faults(cluster) == ""
    assert (await cluster.create(pod("p")))["spec"]["tolerations"][-1]["tolerationSeconds"] == 5
    await cluster.delete(kinds.POD, "p")

    file.write_text("resourceGroups: [")
    await eventually(lambda: shows("is not used: line"))
    assert await pool() == "infra"


async def test_the_cache_is_bounded_and_a_stalled_dry_run_is_given_up(cluster, monkeypatch):
    async def why_unchecked(*names):
        reports = await checker.reports("default", [container(name=name)["template"] for name in names])
        return [report.why_unchecked for report in reports]

    monkeypatch.setattr(trials, "MAX_REMEMBERED", 2)
    checker = trials.TemplateTrials(cluster.client)
    for name in ("forgotten", "a", "b"):
        assert await why_unchecked(name) == [""]

    # It takes connections, and never answers.
    with socket.create_server(("127.0.0.1", 0)) as silent:
        (stalling,) = webhook_configurations(f"https://127.0.0.1:{silent.getsockname()[1]}", b"", ["/pods/validate"])
        stalling["webhooks"][0]["rules"][0]["resources"] = ["podtemplates"]
        del stalling["webhooks"][0]["matchConditions"]
        await cluster.create(stalling)
        monkeypatch.setattr(trials, "DEADLINE_SECONDS", 0.5)

        async def stalls():
            (report,) = await trials.TemplateTrials(cluster.client).reports("default", [container()["template"]])
            was_called, _, _ = select.select([silent], [], [], 0)
            return bool(was_called) and "did not get to it" in report.why_unchecked

        await eventually(stalls)
        assert [bool(why) for why in await why_unchecked("a", "b", "forgotten")] == [False, False, True]
