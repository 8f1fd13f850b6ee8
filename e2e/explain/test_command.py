"""`pumice explain` as it is typed."""

import asyncio
import json
import subprocess

from e2e.support import eventually, job, task
from e2e.support.commands import PUMICE
from pumice.api import kinds
from pumice_sandbox.builders import manifest


async def explain(kubeconfig, *arguments, given=None):
    command = [PUMICE, "explain", *arguments, f"--kubeconfig={kubeconfig}", "--request-timeout=60s"]
    return await asyncio.to_thread(subprocess.run, command, input=given, capture_output=True, text=True)


async def test_an_administrator_gets_the_engine_and_a_user_the_statuses(pumice):
    await pumice.add_nodes(2, gpu=4)
    await pumice.create(job("first", task("w", 1, gpu=4), runningEstimate="2h"))
    await eventually(lambda: pumice.phase(kinds.JOB, "first"), equals="Running")
    await pumice.create(job("train", task("w", 2, gpu=4)))
    rules = [{"apiGroups": ["*"], "resources": ["jobs", "podgroups", "pods"], "verbs": ["list"]}]
    role = {"apiGroup": kinds.ROLE.group, "kind": "Role", "name": "lister"}
    await pumice.create(
        manifest(kinds.ROLE, "lister", rules=rules),
        manifest(kinds.ROLE_BINDING, "ada", roleRef=role, subjects=[{"kind": "User", "name": "ada"}]),
    )
    ada = pumice.control_plane.kubeconfig_for("ada")

    async def cause_for_ada():
        return json.loads((await explain(ada, "job/train", "-o", "json")).stdout or "{}")["cause"]

    await eventually(cause_for_ada, equals="cluster-overcommitted")
    full, partial, misspelt = await asyncio.gather(
        explain(pumice.kubeconfig, "train"), explain(ada, "train"), explain(pumice.kubeconfig, "trian")
    )

    assert (full.returncode, full.stderr) == (0, "")
    assert "It needs 2 nodes with 4 free GPUs; 1 has them; 1 more is held by job first until about" in full.stdout
    assert f"pumice suspend first -n default --kubeconfig={pumice.kubeconfig}" in full.stdout
    assert "\x1b" not in full.stdout
    assert "Basis: status alone, since you may not list nodes" in partial.stdout
    assert "first" not in partial.stdout
    assert (misspelt.returncode, misspelt.stdout) == (1, "")
    assert misspelt.stderr.endswith("Did you mean job/train?\n")


async def test_a_dry_run_names_the_nodes_that_the_job_then_gets(pumice):
    await pumice.add_nodes(3, gpu=4)
    await pumice.create(job("first", task("w", 1, gpu=3)))
    await eventually(lambda: pumice.phase(kinds.JOB, "first"), equals="Running")
    train = job("train", task("w", 2, gpu=2))

    result = await explain(pumice.kubeconfig, "-f", "-", "-o", "json", given=json.dumps(train))

    (answer,) = json.loads(result.stdout)["items"]
    assert (answer["cause"], await pumice.names(kinds.JOB)) == ("would-start", ["first"])
    await pumice.create(train)
    await eventually(lambda: pumice.placements("train"), equals=answer["placements"])
