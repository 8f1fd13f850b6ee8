"""Times Pumice beside its peers, each run on a fresh control plane.

`ceiling` is no scheduler: it creates and binds the pods blindly, which is as fast as the API server allows.
kube-scheduler runs without its client rate limit. It knows no gangs, so it has less to do.
`victims`, `topology` and `descheduler` need no control plane: they time decisions alone, in this process.
"""

import argparse
import os
import sys
from collections import defaultdict
from pathlib import Path

from hack.bench import dashboard, descheduling, topology, victims
from hack.bench.arena import NODE_SHAPE, Contestant, Size, open_arena
from hack.bench.report import Run, dashboard_table, descheduler_table, number, table, topology_table, victims_table
from hack.bench.workloads import PODS_PER_GANG, PODS_PER_JOB, WORKLOADS, Workload
from pumice_cli.terminal import showing_progress
from pumice_sandbox.errors import Interrupted, SandboxError
from pumice_sandbox.programs import find_programs
from pumice_sandbox.tasks import run_until_signal

VICTIMS = "victims"
TOPOLOGY = "topology"
DESCHEDULER = "descheduler"
DASHBOARD = "dashboard"
SUMMARIES = {
    **{name: each.summary for name, each in WORKLOADS.items()},
    VICTIMS: victims.SUMMARY,
    TOPOLOGY: topology.SUMMARY,
    DESCHEDULER: descheduling.SUMMARY,
    DASHBOARD: dashboard.SUMMARY,
}


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be at least 1")
    return int(text)


def parse_arguments() -> argparse.Namespace:
    listing = "\n".join(f"  {name:13}{summary}" for name, summary in SUMMARIES.items())
    parser = argparse.ArgumentParser(
        "python -m hack.bench",
        description=__doc__,
        epilog=f"workloads:\n{listing}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("workloads", nargs="*", default=list(SUMMARIES), metavar="WORKLOAD", help="default: all")
    parser.add_argument("--only", action="append", type=Contestant, choices=Contestant, help="repeatable; default: all")
    for flag, default, meaning in (
        ("--nodes", 2000, f"nodes of {NODE_SHAPE.cpu} CPUs"),
        ("--topology-nodes", 10_000, "nodes in the topology workload"),
        ("--pods", 5000, f"pods, a multiple of {PODS_PER_JOB}"),
        ("--jobs", 10_000, "jobs in the dashboard's long list"),
        ("--repeats", 3, "runs of each workload on each system"),
        ("--settle", 30, "seconds before backlog is measured, for half as long"),
        ("--timeout", 400, "seconds to wait for pods to be bound"),
    ):
        parser.add_argument(flag, type=positive, default=default, metavar="N", help=f"{meaning} (default {default})")
    arguments = parser.parse_args()
    if unknown := [name for name in arguments.workloads if name not in SUMMARIES]:
        parser.error(f"no workload is called {unknown[0]}; there are {', '.join(SUMMARIES)}")
    if arguments.pods % PODS_PER_JOB:
        parser.error(f"--pods must be a multiple of {PODS_PER_JOB}")
    if arguments.pods > arguments.nodes * int(NODE_SHAPE.cpu):
        parser.error(f"{arguments.pods} pods of one CPU do not fit on {arguments.nodes} nodes")
    if "spread" in arguments.workloads and arguments.nodes < PODS_PER_GANG:
        parser.error(f"spread needs {PODS_PER_GANG} nodes, one for each pod of a gang")
    if arguments.topology_nodes < topology.FEWEST_NODES:
        parser.error(f"--topology-nodes must be at least {topology.FEWEST_NODES}")
    if arguments.jobs < dashboard.FEW:
        parser.error(f"--jobs must be at least {dashboard.FEW}")
    if sys.platform != "linux":
        parser.error("CPU and memory are read from /proc, so this needs Linux")
    return arguments


async def run_once(programs: Path, workload: Workload, contestant: Contestant, size: Size) -> Run:
    async with open_arena(programs, contestant, size, zoned=workload.zoned) as arena:
        return {"figure": await workload.measure(arena), **arena.scheduler_footprint()}


def main() -> None:
    arguments = parse_arguments()
    if workloads := [WORKLOADS[name] for name in arguments.workloads if name in WORKLOADS]:
        race(workloads, arguments)
    if Contestant.PUMICE not in (arguments.only or Contestant):
        return
    if VICTIMS in arguments.workloads:
        timings = {case: victims.measure(case, arguments.nodes, arguments.repeats) for case in victims.CASES}
        gang = f"a gang of {victims.gang_size(arguments.nodes)} pods"
        print(f"\n{arguments.nodes:,} nodes of {victims.GPUS_PER_NODE} GPUs, {gang}\n\n{victims_table(timings)}")
    if TOPOLOGY in arguments.workloads:
        nodes = arguments.topology_nodes
        by_case = {case.name: topology.measure(case, nodes, arguments.repeats) for case in topology.CASES}
        print(
            f"\n{nodes:,} nodes in three tiers, a job of {topology.job_size(nodes):,} pods\n\n{topology_table(by_case)}"
        )
    if DESCHEDULER in arguments.workloads:
        size = f"{arguments.nodes:,} nodes, {arguments.nodes * descheduling.PODS_PER_NODE:,} pods"
        print(f"\n{size}\n\n{descheduler_table(descheduling.measure(arguments.nodes, arguments.repeats))}")
    if DASHBOARD in arguments.workloads:
        with showing_progress() as progress:
            programs = find_programs(progress)
        pages = run_until_signal(dashboard.measure(programs, arguments.jobs, arguments.repeats, arguments.timeout))
        print(f"\n{dashboard_table(pages, dashboard.FEW, arguments.jobs)}")


def race(workloads: list[Workload], arguments: argparse.Namespace) -> None:
    size = Size(arguments.nodes, arguments.pods, arguments.timeout, arguments.settle)
    with showing_progress() as progress:
        programs = find_programs(progress)
    results: dict[tuple[str, Contestant], list[Run]] = defaultdict(list)
    try:
        for workload in workloads:
            contestants = [each for each in (Contestant.PUMICE, *workload.peers) if each in (arguments.only or [each])]
            # Taking turns spreads any drift in the machine's speed over all of them.
            for contestant in contestants * arguments.repeats:
                run = run_until_signal(run_once(programs, workload, contestant, size))
                results[workload.name, contestant].append(run)
                print(f"{workload.name}, {contestant}: {number(run['figure'])} {workload.unit}", file=sys.stderr)
    finally:
        if results:
            print(f"\n{size.nodes:,} nodes, {size.pods:,} pods, {os.cpu_count()} cores\n\n{table(results)}")


if __name__ == "__main__":
    try:
        main()
    except SandboxError as error:
        sys.exit(f"Error: {error}")
    except Interrupted as interruption:
        sys.exit(interruption.exit_code)
