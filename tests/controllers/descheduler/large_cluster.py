"""Prints what deciding a pass costs on 5,000 nodes and 50,000 pods, for docs/descheduler.md."""

import asyncio
import time

from tests.controllers.descheduler.world import World


async def longest_stall(work):
    """Of the event loop, which serves the probes and renews the Lease."""
    longest = 0
    while not work.done():
        began = time.monotonic()
        await asyncio.sleep(0.01)
        longest = max(longest, time.monotonic() - began - 0.01)
    return longest


def report(case, decide):
    async def run():
        began, work = time.process_time(), asyncio.create_task(asyncio.to_thread(decide))
        stall, moves = await longest_stall(work), len(work.result().moves)
        print(f"{case}: {moves} moves in {time.process_time() - began:.1f} s; stalled for {stall:.2f} s")  # noqa: T201

    asyncio.run(run())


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
