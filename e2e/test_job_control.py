"""`pumice suspend`, `resume`, `cancel` and `wait`, and the completion of names."""

import asyncio
import os
import subprocess
from contextlib import asynccontextmanager

import pytest
from click.testing import CliRunner

from e2e.support import eventually, job, pod, pod_group, queue, stays, task
from e2e.support.commands import PUMICE
from e2e.support.faults import FaultProxy, answer, watches
from pumice.api import kinds
from pumice_cli.commands import pumice as root


@pytest.fixture
def run(cluster):
    async def run(line):
        words = [f"--kubeconfig={cluster.kubeconfig}", "--request-timeout", "60s", *line.split()]
        result = await asyncio.to_thread(CliRunner().invoke, root, words, catch_exceptions=False)
        return result.exit_code, result.stdout, result.stderr

    return run


@asynccontextmanager
async def waiting(kubeconfig, line):
    words = ["wait", *line.split(), f"--kubeconfig={kubeconfig}", "--request-timeout=60s"]
    process = await asyncio.create_subprocess_exec(PUMICE, *words, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
    try:
        async with asyncio.timeout(90):
            yield process
    finally:
        if process.returncode is None:
            process.kill()
        await process.wait()


async def ending(process):
    stdout, stderr = await process.communicate()
    return process.returncode, stdout.decode(), stderr.decode()


async def test_suspend_resume_and_cancel(pumice, run):
    await pumice.add_nodes(1)
    await pumice.create(
        job("a", task("w", 1)),
        job("done", task("w", 1, run_time="0s")),
        job("wrapped", task("w", 1)) | {"kind": "VolcanoJob"},
        job("early", task("w", 1), queue="absent") | {"kind": "VolcanoJob"},
    )
    for name, phase in {"a": "Running", "done": "Completed", "wrapped": "Running"}.items():
        await eventually(lambda name=name: pumice.phase(kinds.JOB, name), equals=phase)

    assert await run("resume a") == (0, "job a is not suspended: it is Running\n", "")
    code, said, errors = await run("suspend done typo early pod/a job/ job/a vcjob/wrapped")
    assert (code, said) == (1, "job/a suspended\njob/wrapped suspended\n")
    causes = ["is Completed", '"typo" not found in namespace default', "queue absent", "job/NAME", "cannot be the name"]
    for cause, line in zip(causes, errors.splitlines(), strict=True):
        assert cause in line
    assert await run("suspend a") == (0, "job a is already suspended\n", "")
    await eventually(lambda: pumice.phase(kinds.JOB, "a"), equals="Aborted")
    assert await run("resume job.batch.volcano.sh/a") == (0, "job/a resumed\n", "")
    await eventually(lambda: pumice.phase(kinds.JOB, "a"), equals="Running")

    assert (await run("-n kube-public cancel a"))[0] == 1
    assert (await run("cancel a done wrapped early"))[::2] == (0, "")
    assert await pumice.names(kinds.VOLCANO_JOB) == []
    await stays(lambda: pumice.names(kinds.JOB), equals=[], seconds=1)


async def test_a_resume_counts_on_a_suspend_that_is_still_on_its_way(cluster, run):
    await cluster.create(job("a", task("w", 1)))
    assert await run("suspend a") == (0, "job/a suspended\n", "")
    assert await run("resume a") == (0, "job/a resumed\n", "")
    assert sorted(each["action"] for each in await cluster.list(kinds.COMMAND)) == ["AbortJob", "ResumeJob"]


async def test_wait_says_why_and_outlives_its_watch(pumice):
    await pumice.add_nodes(1, cpu=1)
    await pumice.create(
        job("big", task("w", 1, cpu=4, run_time="0s")),
        job("bad", task("w", 1, run_time="0s", exit_code=3)),
        job("doomed", task("w", 1, cpu=99)),
    )
    async with FaultProxy(pumice.control_plane) as proxy, waiting(proxy.kubeconfig, "big") as process:
        while b"cpu" not in (line := await process.stderr.readline()):
            assert b"job/big Pending" in line
        await eventually(lambda: proxy.seen(watches))
        with proxy.injecting(answer(503, "away")):
            proxy.cut()
            await pumice.add_nodes(1, prefix="large")
            await eventually(lambda: pumice.phase(kinds.JOB, "big"), equals="Completed")
        assert (await ending(process))[:2] == (0, "job/big Completed: 1 of 1 pods succeeded\n")

    async with waiting(pumice.kubeconfig, "big doomed --timeout 0") as process:
        code, said, errors = await ending(process)
        assert (code, said.split()[:2]) == (124, ["job/big", "Completed:"])
        assert "Timed out after 0s: job/doomed Pending" in errors

    await pumice.create(pod_group("spark", 1), pod("driver", "spark"))
    async with waiting(pumice.kubeconfig, "spark --for=running") as process:
        code, said, _ = await ending(process)
        assert (code, said.split(":")[0].strip()) == (0, "podgroup/spark Running")

    async with waiting(pumice.kubeconfig, "bad doomed") as process:
        while b"doomed" not in (line := await process.stderr.readline()):
            assert line
        await pumice.delete(kinds.JOB, "doomed")
        code, said, errors = await ending(process)
        assert (code, said) == (1, "")
        assert "job/bad Failed: 0 of 1 pods succeeded" in errors
        assert errors.endswith("job/doomed Deleted\n")


async def test_wait_ends_when_it_may_not_watch(cluster):
    await cluster.create(job("a", task("w", 1)))
    async with FaultProxy(cluster.control_plane) as proxy:
        proxy.inject(answer(403, "no watching"), watches)
        async with waiting(proxy.kubeconfig, "a") as process:
            code, _, errors = await ending(process)
    assert (code, errors.splitlines()[-1]) == (1, "Error: HTTP 403: no watching")


COMPLETIONS = {
    "pumice suspend tr": ["train", "trial"],
    "pumice cancel train ": ["trial"],
    "pumice wait job/tra": ["job/train"],
    "pumice -n kube-public resume ": ["public"],
    "pumice -n kube-pu": ["kube-public"],
    "pumice cancel --context absent ": [],
    "vcctl job view -n kube-public -N ": ["public"],
    "vcctl queue get -n l": ["lab"],
}


async def test_bash_completes_names(cluster):
    await cluster.create(
        queue("lab"),
        job("train", task("w", 1)),
        job("trial", task("w", 1)),
        job("public", task("w", 1), namespace="kube-public"),
    )
    script = """eval "$($1 completion bash)"; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1))
        _$1_completion $1; echo "${COMPREPLY[@]}" """
    variables = {"KUBECONFIG": str(cluster.kubeconfig), "PATH": f"{PUMICE.parent}:{os.environ['PATH']}"}

    async def complete(line):
        command = ["bash", "-c", script, "bash", *line.split(" ")]
        result = await asyncio.to_thread(subprocess.run, command, env=variables, capture_output=True, text=True)
        return result.stdout.split(), result.stderr

    for line, want in COMPLETIONS.items():  # completion gives up on a slow server
        await eventually(lambda line=line: complete(line), line, equals=(want, ""))
