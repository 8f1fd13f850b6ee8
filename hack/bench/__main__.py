"""Races Pumice against its peers, each run on a fresh control plane, and studies Pumice alone.

`ceiling` is no scheduler: it creates and binds the pods blindly, which is as fast as the API server allows.
kube-scheduler runs without its client rate limit. It knows no gangs, so it has less to do.
"""

import argparse
import importlib
import os
import pkgutil
import sys
from pathlib import Path

from hack.bench import studies
from hack.bench.arena import NODE_SHAPE, Contestant, Size
from hack.bench.options import Options
from hack.bench.races import race
from hack.bench.report import race_heading, race_table
from hack.bench.workloads import PODS_PER_GANG, PODS_PER_JOB, WORKLOADS, Workload
from pumice_sandbox.errors import Interrupted, SandboxError

STUDIES = {
    each.name: importlib.import_module(f"{studies.__name__}.{each.name}")
    for each in pkgutil.iter_modules(studies.__path__)
}


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be at least 1")
    return int(text)


def fraction(text: str) -> float:
    if not 0 < float(text) <= 1:
        raise argparse.ArgumentTypeError("must be above 0 and at most 1")
    return float(text)


def parse_arguments() -> argparse.Namespace:
    races = "\n".join(f"  {name:13}{each.summary}" for name, each in WORKLOADS.items())
    alone = "\n".join(f"  {name:13}{each.__doc__.splitlines()[0]}" for name, each in STUDIES.items())
    parser = argparse.ArgumentParser(
        "python -m hack.bench",
        description=__doc__,
        epilog=f"races:\n{races}\n\nstudies:\n{alone}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    known = [*WORKLOADS, *STUDIES]
    parser.add_argument("names", nargs="*", default=known, metavar="NAME", help="races and studies; default: all")
    parser.add_argument("--only", action="append", type=Contestant, choices=Contestant, help="repeatable; default: all")
    for flag, default, meaning in (
        ("--nodes", 2000, f"nodes of {NODE_SHAPE.cpu} CPUs in a race"),
        ("--pods", 5000, f"pods in a race, a multiple of {PODS_PER_JOB}"),
        ("--repeats", 3, "runs of each measurement"),
        ("--settle", 30, "seconds before backlog is measured, for half as long"),
        ("--timeout", 400, "seconds to wait for a result"),
    ):
        parser.add_argument(flag, type=positive, default=default, metavar="N", help=f"{meaning} (default {default})")
    parser.add_argument("--scale", type=fraction, default=1, metavar="F", help="shrinks the studies and `large`")
    parser.add_argument("--plot", type=Path, metavar="FILE", help="draw `drain` there, as .svg or .png")
    arguments = parser.parse_args()
    if arguments.plot and ("drain" not in arguments.names or arguments.plot.suffix not in (".svg", ".png")):
        parser.error("--plot needs the race drain, and a file that ends in .svg or .png")
    if unknown := [name for name in arguments.names if name not in known]:
        parser.error(f"nothing is called {unknown[0]}; there are {', '.join(known)}")
    if arguments.pods % PODS_PER_JOB:
        parser.error(f"--pods must be a multiple of {PODS_PER_JOB}")
    if arguments.pods > arguments.nodes * int(NODE_SHAPE.cpu):
        parser.error(f"{arguments.pods} pods of one CPU do not fit on {arguments.nodes} nodes")
    if "spread" in arguments.names and arguments.nodes < PODS_PER_GANG:
        parser.error(f"spread needs {PODS_PER_GANG} nodes, one for each pod of a gang")
    if sys.platform != "linux":
        parser.error("CPU and memory are read from /proc, so this needs Linux")
    return arguments


def main() -> None:
    arguments = parse_arguments()
    size = Size(arguments.nodes, arguments.pods, arguments.timeout, arguments.settle)
    options = Options(size, arguments.repeats, arguments.scale, arguments.only or list(Contestant))
    run_races([WORKLOADS[name] for name in arguments.names if name in WORKLOADS], options)
    if arguments.plot:
        from hack.bench.plot import draw  # slow to import

        draw({who: runs for (name, who), runs in options.results.items() if name == "drain"}, size, arguments.plot)
    for name in arguments.names:
        if name in STUDIES and Contestant.PUMICE in options.contestants:
            print(f"\n{name}: {STUDIES[name].report(options)}", flush=True)


def run_races(workloads: list[Workload], options: Options) -> None:
    try:
        for workload in workloads:
            race(
                workload,
                (each for each in (Contestant.PUMICE, *workload.peers) if each in options.contestants),
                options,
            )
    finally:
        if options.results:
            table = race_table(options.results, {each.name: each.unit for each in workloads})
            sizes = {each.name: each.size(options) for each in workloads}
            print(f"\n{race_heading(sizes)}; {os.cpu_count()} cores\n\n{table}", flush=True)


if __name__ == "__main__":
    try:
        main()
    except SandboxError as error:
        sys.exit(f"Error: {error}")
    except Interrupted as interruption:
        sys.exit(interruption.exit_code)
