"""cdp, pdb and shuffle: who is spared, and for how long."""

import random

import pytest

from pumice.api import keys
from pumice.api.kinds import DISRUPTION_BUDGET
from pumice_sandbox.builders import manifest
from pumice_scheduler.engine import assembly
from pumice_scheduler.engine.facts.budgets import Budget
from pumice_scheduler.engine.facts.catalog import Readability
from pumice_scheduler.engine.inputs import EvictionFailed
from pumice_scheduler.engine.plugin import Plugin
from pumice_scheduler.plugins.pdb import CATCH_UP_SECONDS
from tests.scheduler.world import START, World, configuration, gang, node, pod, queue

WEB = {"app": "web"}
SHUFFLE = "enqueue, allocate, shuffle"


class Offering(Plugin):
    """Offers shuffle every pod whose name has a prefix."""

    def __init__(self, state, arguments):
        super().__init__(state, arguments)
        self._prefix = arguments.text("prefix", "")

    def shuffle_victims(self):
        return [task for task in self.state.tasks.values() if task.info.key.name.startswith(self._prefix)]


@pytest.fixture(autouse=True)
def _offering_is_installed(install):
    install("offering", Offering)


def offering(prefix="", **switches):
    return {"name": "offering", "arguments": {"prefix": prefix}, **switches}


def shuffling():
    return configuration(SHUFFLE, [["conformance", "cdp", "pdb", offering()]])


def budget(allowed, healthy, name="web", selector=None, namespace="default", generation=1, **status):
    status = {"observedGeneration": 1, "disruptionsAllowed": allowed, "currentHealthy": healthy, **status}
    spec = {"selector": {"matchLabels": WEB} if selector is None else selector}
    raw = manifest(DISRUPTION_BUDGET, name, namespace=namespace, spec=spec, status=status)
    raw["metadata"]["generation"] = generation
    return raw


def running_web(*objects, size=4, **fields):
    """Nothing is evicted until the test gives it another configuration."""
    return World(node("n0", cpu=size), gang("web", size, 1, **{"labels": WEB, **fields}), *objects).run()


def shuffled(world):
    world.engine.configure(shuffling())
    return world.run()


def restarted(world, config):
    successor = World(config=config)
    successor.now, successor.objects, successor._serials = world.now, dict(world.objects), world._serials
    for info in world.objects.values():
        successor.tell(info)
    return successor.run()


TIERS = {
    "a tier's offers are united": ([[offering("a"), offering("b")]], ["a-w-0", "b-w-0"]),
    "a pod that is offered twice goes once": ([[offering("a"), offering("a")]], ["a-w-0"]),
    "the first tier with an offer decides": ([[offering("x")], [offering("b")], [offering("a")]], ["b-w-0"]),
    "a switch takes a plugin out": ([[offering("a", enabledVictim=False)], [offering("b")]], ["b-w-0"]),
    "a pod that waits, or has no group, stays": ([[offering("waiting"), offering("foreign")]], []),
    "nobody offers": ([["gang"]], []),
}


@pytest.mark.parametrize(("tiers", "evicted"), TIERS.values(), ids=list(TIERS))
def test_shuffle(tiers, evicted):
    world = World(node("n0"), gang("a", 1), gang("b", 1), gang("waiting", 1, cpu=99), pod("foreign", nodeName="n0"))
    world.change_pod("foreign", phase="Running").run().engine.configure(configuration(SHUFFLE, tiers))
    assert world.run().evictions == evicted


def test_shuffle_spares_critical_pods():
    assert shuffled(running_web(priorityClassName="system-node-critical")).evictions == []


COOLDOWNS = {
    "a label": ({"labels": {keys.COOLDOWN_TIME: "10m"}}, 600),
    "an annotation": ({"annotations": {keys.COOLDOWN_TIME: "90s"}}, 90),
    "the label wins": ({"labels": {keys.COOLDOWN_TIME: "1m"}, "annotations": {keys.COOLDOWN_TIME: "1h"}}, 60),
}


@pytest.mark.parametrize(("fields", "seconds"), COOLDOWNS.values(), ids=list(COOLDOWNS))
def test_a_cooldown_ends_by_itself(fields, seconds):
    world = shuffled(running_web(size=1, **fields).change_pod("web-w-0", scheduled=START))
    assert world.run(START + seconds - 1 - world.now).evictions == []
    assert world.run(1).evictions == ["web-w-0"]


@pytest.mark.parametrize("cooldown", ["soon", "600", "-1h", "1" * 10**5 + "s"], ids=lambda text: text[:5])
def test_a_garbled_cooldown_protects_nobody(cooldown):
    world = running_web(size=1, annotations={keys.COOLDOWN_TIME: cooldown}).change_pod("web-w-0", scheduled=START)
    assert shuffled(world).evictions == ["web-w-0"]


def test_a_cooldown_covers_a_pod_from_the_moment_of_its_placement():
    world = World(node("n0"), gang("web", 1, labels={keys.COOLDOWN_TIME: "1m"}), config=shuffling()).step()
    policy = assembly.assemble(shuffling(), world.engine.state).policy
    [task] = world.engine.state.tasks.values()
    assert (task.state.name, policy.protects(task)) == ("BINDING", True)
    world.change_pod("web-w-0", phase="Pending", scheduled=START).run()
    assert (task.state.name, policy.protects(task)) == ("BOUND", True)


EXPRESSION = {"matchExpressions": [{"key": "app", "operator": "Exists"}]}
BUDGETS = {
    "as many as it allows": ([budget(2, 4)], 2),
    "none allowed": ([budget(0, 4)], 0),
    "the tightest of two": ([budget(3, 4), budget(1, 4, "other", EXPRESSION)], 1),
    "other pods' budget": ([budget(0, 4, selector={"matchLabels": {**WEB, "tier": "db"}})], 4),
    "another namespace's": ([budget(0, 4, namespace="other")], 4),
    "a status for an older spec": ([budget(4, 4, generation=2)], 0),
    "no status": ([{**budget(4, 4), "status": None}], 0),
    "a pod that is charged already is free": ([budget(1, 3, disruptedPods={"web-w-3": "2027-01-01T00:00:00Z"})], 2),
    "a pod has died since the status": ([budget(2, 5)], 1),
}


@pytest.mark.parametrize(("budgets", "evictions"), BUDGETS.values(), ids=list(BUDGETS))
def test_budgets(budgets, evictions):
    assert len(shuffled(running_web(budgets)).run(3600).evictions) == evictions


@pytest.mark.parametrize("spec", [{}, {"selector": {}}, {"selector": {"matchLabels": {}}}])
def test_an_empty_selector_covers_no_pod(spec):
    assert Budget.of(manifest(DISRUPTION_BUDGET, "all", spec=spec)) is None


def test_pods_without_labels_are_not_spared():
    assert len(shuffled(running_web(budget(0, 4), labels=None)).evictions) == 4


def test_everybody_is_spared_while_budgets_cannot_be_read():
    world = shuffled(running_web().tell(Readability(Budget, False)))
    assert world.evictions == []
    assert len(world.tell(Readability(Budget, True)).run().evictions) == 4


def test_a_status_that_is_never_written_again_is_spent_once():
    world = shuffled(running_web(budget(1, 4)))
    world.remove("Pod", *world.evictions).add(pod("web-w-4", "web", labels=WEB)).run(3600)
    assert (len(world.evictions), world.running()) == (1, {"web": 4})
    assert world.engine.next_deadline() is None
    assert len(world.remove(DISRUPTION_BUDGET.kind, "web").run().evictions) == 5


def test_an_eviction_that_the_status_shows_is_not_counted_again():
    world = shuffled(running_web(budget(1, 4)))
    assert len(world.add(budget(0, 3)).run().evictions) == 1
    assert len(world.add(budget(1, 3, generation=2, observedGeneration=2)).step().evictions) == 2


def test_a_status_that_shows_only_some_evictions_allows_no_more():
    # The fifth pod runs but is not ready, so counting the pods that run would not tell.
    world = shuffled(running_web(budget(2, 4), size=5))
    assert len(world.add(budget(1, 3)).run(CATCH_UP_SECONDS - 1).evictions) == 2


def test_an_eviction_that_a_new_status_cannot_show_lapses():
    world = shuffled(running_web(budget(1, 4), size=5))
    assert len(world.add(budget(1, 4, expectedPods=5)).run(CATCH_UP_SECONDS - 1).evictions) == 1
    assert len(world.run(1).evictions) == 2


def test_a_failed_eviction_is_given_back():
    world = shuffled(running_web(budget(1, 4)))
    [victim] = world.evictions
    world.change_pod(victim, deleting=False).tell(EvictionFailed(world.pods()[victim].uid))
    assert world.run().evictions == [victim, victim]


@pytest.mark.parametrize("gone", [False, True])
def test_a_successor_does_not_spend_a_lagging_status_again(gone):
    world = shuffled(running_web(budget(2, 4)))
    world.remove("Pod", *(world.evictions if gone else ()))
    assert restarted(world, shuffling()).evictions == []


@pytest.mark.parametrize("seed", range(20))
def test_the_minimum_holds_however_the_status_lags(seed):
    rng, size, minimum = random.Random(seed), 8, 5
    world, statuses = shuffled(running_web(budget(size - minimum, size), size=size)), []

    def healthy():
        return sum(info.phase == "Running" and not info.deleting for info in world.pods().values())

    for serial in range(size, size + 60):
        leaving = [name for name, info in world.pods().items() if info.deleting]
        match rng.choice(["replace", "look", "look", "write", "write", "restart"]):
            case "replace" if leaving:
                world.remove("Pod", leaving[0]).add(pod(f"web-w-{serial}", "web", labels=WEB))
            case "look":
                statuses.append(budget(healthy() - minimum, healthy()))
            case "write" if statuses:
                world.add(statuses.pop(0))
            case "restart":
                world = restarted(world, shuffling())
        world.run(rng.choice([0, 1, 30]))
        assert healthy() >= minimum
    # Nor is any of the budget lost for good.
    world.add(budget(healthy() - minimum, healthy())).run(2 * CATCH_UP_SECONDS)
    assert healthy() == minimum


PREEMPTING = ["preempt", "gangpreempt"]


def contested(action, *objects, wanted=2, **fields):
    """An urgent gang has come to a node that `web` fills. The second tier would offer every pod."""
    config = configuration(f"enqueue, allocate, {action}", [["priority", "gang", "cdp", "pdb"], ["priority"]])
    world = running_web(*objects, **fields)
    world.engine.configure(config)
    for name in world.pods():
        world.change_pod(name, scheduled=START)
    return world.add(gang("urgent", wanted, group={"priorityClassName": "high"})).run(10)


@pytest.mark.parametrize("action", PREEMPTING)
def test_a_claimant_waits_out_a_cooldown(action):
    world = contested(action, labels={keys.COOLDOWN_TIME: "10m"})
    assert (world.evictions, world.engine.next_deadline()) == ([], START + 600)
    world.run(600).remove("Pod", *world.evictions)
    assert world.run().running() == {"web": 2, "urgent": 2}


@pytest.mark.parametrize("action", PREEMPTING)
def test_nobody_goes_until_the_budget_covers_the_whole_claimant(action):
    world = contested(action, budget(1, 4))
    assert world.evictions == []
    world.add(budget(2, 4)).run(10).remove("Pod", *world.evictions)
    assert world.run().running() == {"web": 2, "urgent": 2}


def test_two_claimants_share_one_budget():
    world = contested("preempt", budget(1, 4), wanted=1)
    world.remove("Pod", *world.evictions).add(gang("next", 1, group={"priorityClassName": "high"}))
    assert world.run(3600).running() == {"web": 3, "urgent": 1}
    assert len(world.evictions) == 1


def test_reclaim_keeps_to_a_budget():
    config = configuration("enqueue, allocate, reclaim", [["gang", "pdb"], ["proportion"]])
    world = World(node("n0", cpu=4), gang("web", 4, 1, labels=WEB), budget(1, 4), queue("other"), config=config).run()
    world.add(gang("back", 2, 1, queue="other")).run(10).remove("Pod", *world.evictions)
    assert (world.run(3600).running(), len(world.evictions)) == ({"web": 3, "back": 1}, 1)
