import asyncio
import gc
import weakref

from pumice.runtime.garbage import collect_garbage


class Link:
    pass


async def test_a_cycle_is_freed_although_python_itself_would_not_collect():
    freed, link = asyncio.Event(), Link()
    link.next = link
    weakref.finalize(link, freed.set)
    gc.collect()  # it is old now, so only a full collection frees it
    gc.disable()
    del link
    collecting = asyncio.create_task(collect_garbage(tick=0))
    try:
        await asyncio.wait_for(freed.wait(), 60)
    finally:
        collecting.cancel()
        gc.enable()
