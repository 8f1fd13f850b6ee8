"""Takes victims until the claimant, which has its nodes already, is within its queue's limits."""

import numpy as np

from pumice_scheduler.actions.eviction.offers import cover
from pumice_scheduler.actions.eviction.victims import Victims
from pumice_scheduler.engine.nodes import Mask
from pumice_scheduler.engine.surplus import surplus_among


def free_quota(victims: Victims) -> bool:
    stock = victims.stock
    while True:
        for limit in stock.cycle.policy.headroom(stock.bid.job):
            if short := {name: -left for name, left in limit.left.items() if left < 0 and name in stock.bid.needs}:
                break
        else:
            return True
        before = len(victims.taken), int(np.count_nonzero(victims.open))
        _halve(victims, stock.beneath(limit.queue), short)
        if before == (len(victims.taken), int(np.count_nonzero(victims.open))):
            return False


def _halve(victims: Victims, beneath: Mask, short: dict[str, float]) -> None:
    """Take what breaks no gang, and then break gangs until the shortfall has halved, which changes their prices."""
    stock, pods = victims.stock, victims.stock.pods
    count = len(pods.size_of_job)
    held = [np.bincount(pods.job_of, pods.request(name) * victims.open, count) / lack for name, lack in short.items()]
    share = np.minimum(held, 1).mean(axis=0) * beneath
    doomed = np.zeros(count, np.bool_)
    doomed[list(victims.broken.values())] = True
    free = np.flatnonzero((share > 0) & (doomed | (pods.spare_of_job > 0)))
    whole, taken = dict(short), len(victims.taken)
    for job in free[np.lexsort((stock.rank_of_job[free], ~doomed[free]))].tolist():
        _take_from(victims, job, short, breaking=False)
    if len(victims.taken) > taken:
        return
    gangs = np.flatnonzero((share > 0) & victims.breakable)
    prices = np.ceil(1 / share[gangs] - 1e-9)
    for job in gangs[np.lexsort((pods.size_of_job[gangs], stock.rank_of_job[gangs], prices))].tolist():
        _take_from(victims, job, short, breaking=True)
        if cover(short, whole) <= 0.5:
            return


def _take_from(victims: Victims, job: int, short: dict[str, float], *, breaking: bool) -> None:
    if not short:
        return
    stock = victims.stock
    span = stock.pods.of_job(job)
    tasks = [task for task, is_open in zip(stock.pods.tasks[span], victims.open[span], strict=True) if is_open]
    tasks.sort(key=lambda task: -cover(task.shape.requests, short))
    for task in tasks if breaking else surplus_among(stock.job(job), tasks):
        if cover(task.shape.requests, short) and victims.take_all([task]):
            for name in list(short):
                short[name] -= task.shape.requests.get(name, 0)
                if short[name] <= 0:
                    del short[name]
