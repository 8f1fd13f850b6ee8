"""The examples of GPU sharing on a real API server. No device plugin runs, so only what it would read is checked."""

from pathlib import Path

import yaml

from e2e.support import eventually, job, manifest, task
from pumice.api.kinds import NODE, POD, PRIORITY_CLASS, QUEUE

EXAMPLES = Path(__file__).parents[1] / "examples" / "hardware"
CONFIGURATION = f"--scheduler-conf={EXAMPLES / 'gpu-sharing.conf'}"
IDS, MEMORY = "volcano.sh/vgpu-ids-new", "volcano.sh/vgpu-memory"


def vgpu_job(name, memory, **spec):
    limits = {"volcano.sh/vgpu-number": "1", MEMORY: str(memory)}
    containers = [{"name": "main", "image": "busybox", "resources": {"limits": limits}}]
    return job(name, task("w", 1, containers=containers, annotations={"nvidia.com/use-gputype": "T4"}), **spec)


async def test_cards_are_shared_counted_again_after_a_restart_and_freed_by_preemption(cluster):
    async def records(prefix):
        pods = (await cluster.pods(prefix)).values()
        return sorted(pod["metadata"]["annotations"][IDS] for pod in pods if pod["spec"].get("nodeName"))

    async def gauge(name, **labels):
        return await cluster.scheduler.metric(f"volcano_vgpu_device_{name}", **labels)

    async def says(pod_name, text):
        pod = (await cluster.pods(pod_name)).get(pod_name, {})
        return any(text in each.get("message", "") for each in pod.get("status", {}).get("conditions", ()))

    async def queue_memory():
        return (await cluster.status(QUEUE, "default")).get("allocated", {}).get(MEMORY)

    for name in ("gpu-sharing.yaml", "gpu-mig.yaml"):
        for document in yaml.safe_load_all((EXAMPLES / name).read_text()):
            if document["kind"] == "Job":
                document["metadata"]["namespace"] = "default"
            await cluster.create(document)
    await cluster.create(manifest(PRIORITY_CLASS, "high", value=1000))
    await cluster.controllers.start()
    await cluster.scheduler.start(CONFIGURATION)

    await eventually(lambda: records("serve"), equals=[f"GPU-{card},NVIDIA,7000,40:" for card in "aabb"])
    await eventually(lambda: records("tune"), equals=[f"GPU-m[medium-{slot}],NVIDIA,16000,0:" for slot in range(3)])
    notes = (await cluster.get(POD, "serve-model-0"))["metadata"]["annotations"]
    assert (notes["volcano.sh/devices-to-allocate"], notes["volcano.sh/vgpu-node"]) == (notes[IDS], "t4")
    assert (notes["volcano.sh/bind-phase"], notes["volcano.sh/bind-time"]) == (
        "allocating",
        notes["volcano.sh/vgpu-time"],
    )
    await eventually(queue_memory, equals="76k")

    # The node has 4,768 free, but neither card has 3,000.
    cluster.scheduler.kill()
    await cluster.create(vgpu_job("late", 3000))
    await cluster.scheduler.start(CONFIGURATION)
    await eventually(lambda: says("late-w-0", f"no card with 3000 of {MEMORY} free"))
    assert (await cluster.get(POD, "serve-model-0"))["metadata"]["annotations"] == notes
    figures = {"shared_number": 2, "allocated_memory": 14000, "allocated_cores": 80, "memory_limit": 16384}
    assert {name: await gauge(name, devID="GPU-a", NodeName="t4") for name in figures} == figures
    assert await gauge("memory_allocation_for_a_certain_pod", podName="tune-trial-0") == 20480
    assert await gauge("core_allocation_for_a_certain_pod", podName="serve-model-0") == 40

    await cluster.create(vgpu_job("urgent", 16384, priorityClassName="high"))
    await eventually(lambda: records("urgent"))
    await eventually(lambda: gauge("core_allocation_for_a_certain_pod", podName="serve-model-0"), equals=None)
    await cluster.delete(NODE, "a100")
    await eventually(lambda: gauge("memory_limit", NodeName="a100"), equals=None)
