"""Prints the CPU time that a pass takes on 5,000 nodes and 50,000 pods, for docs/descheduler.md."""

import time

from tests.controllers.descheduler.world import World


def report(case, decide):
    began = time.process_time()
    moves = len(decide().moves)
    print(f"{case}: {moves} moves in {time.process_time() - began:.1f} s")  # noqa: T201


def main():
    world = World()
    for node in range(5000):
        world.node(f"n{node}", 95 if node % 2 else 10, gpu=8)
        for slot in range(10):
            world.gang(f"p{node}-{slot}", 1, [f"n{node}"], 0.9, gpu=int(slot < 5), labels={"app": f"a{node % 500}"})
    for index in range(500):
        world.budget(f"b{index}", 50, {"app": f"a{index}"})
    report("hot nodes", world.balance)
    report("nothing fits", lambda: world.balance(thresholds={"cpu": 12}, targetThresholds={"cpu": 15}))
    world.waiting("big", 3, gpu=8)
    report("one gang", world.free)
    for index in range(7):
        world.waiting(f"huge{index}", 64 + index, gpu=8)
    report("and seven without hope", world.free)


if __name__ == "__main__":
    main()
