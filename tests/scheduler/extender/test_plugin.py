"""The engine's side of the extender: when it asks, and what it makes of the answers."""

import random

import pytest

from pumice_scheduler.engine.assembly import assemble
from pumice_scheduler.engine.engine import Engine
from pumice_scheduler.engine.inputs import Priorities
from pumice_scheduler.engine.state import State
from pumice_scheduler.plugins.extender.questions import Admitting, Committing, Evicting, Overuse, Placing, Releasing
from tests.scheduler.extender.stage import Stage, extended, judging
from tests.scheduler.network import switches
from tests.scheduler.world import GPU, configuration, gang, node, nodes, pod

FILTER = {"predicateVerb": "predicate"}
PREEMPT = "enqueue, allocate, preempt"
HIGH, LOW = {"priorityClassName": "high"}, {"priorityClassName": "low"}
DOWN = Exception("the extender failed: it is down")


def rests(world):
    return world.run(30).engine.next_deadline() is None


def test_a_gang_is_asked_about_once_and_only_for_nodes_that_fit():
    cluster = *nodes(3), node("small", cpu=1), node("cordoned", unschedulable=True)
    judge = judging(lambda pod, node: node == "n0", scores={"n2": 500})
    world = Stage(*cluster, gang("a", 3, cpu=2), config=extended(**FILTER), answers={Placing: judge}).run()
    assert set(world.placed().values()) == {"n2"}
    [topic] = world.topics()
    assert [names for _, names in topic.pods] == [("n0", "n1", "n2")] * 3
    assert rests(world)


def test_nothing_is_asked_for_jobs_that_lack_room_anyway():
    jobs = [gang(f"j{index}", 1, cpu=8) for index in range(20)]
    world = Stage(*nodes(2), gang("big", 3, cpu=8), *jobs, config=extended(**FILTER)).run()
    assert world.running() == {"j0": 1, "j1": 1}
    assert rests(world)
    assert len(world.topics()) == 2
    assert "Insufficient cpu" in world.groups["big"].why_not


def test_each_of_several_like_jobs_is_judged_on_what_the_last_left():
    def one_per_node(topic):
        return judging(lambda pod, node: bool(topic.nodes[node].tasks))(topic)

    jobs = [gang(f"j{index}", 1, cpu=1) for index in range(4)]
    world = Stage(*nodes(3), *jobs, config=extended(**FILTER), answers={Placing: one_per_node}).run()
    assert sorted(world.placed().values()) == ["n0", "n1", "n2"]


def test_a_refused_job_says_why_holds_up_no_twin_and_starts_when_the_extender_relents():
    answers = {Placing: judging(lambda pod, node: pod.startswith("a"))}
    world = Stage(*nodes(2), gang("a", 1, cpu=1), gang("b", 1, cpu=1), config=extended(**FILTER), answers=answers)
    assert world.run(100).running() == {"b": 1}
    assert world.why("a-w-0").endswith("0/2 nodes are unavailable: 2 node(s) refused by the extender (no).")
    assert 10 < len(world.topics()) < 16  # it backs off
    world.answers[Placing] = judging()
    assert world.run(11).running() == {"a": 1, "b": 1}
    assert rests(world)


def test_a_silent_extender_holds_only_the_jobs_that_need_it():
    jobs = gang("a", 1, gpu=1), gang("b", 1, gpu=1), gang("plain", 2, cpu=1)
    world = Stage(*nodes(1, gpu=4), *jobs, config=extended(**FILTER, managedResources=[GPU]))
    world.is_silent = True
    assert world.run().running() == {"plain": 2}
    assert "1 node(s) await the extender's answer" in world.why("a-w-0")
    assert len(world.unanswered) == 2
    assert world.answer(world.unanswered[1]).run().running() == {"plain": 2, "b": 1}


@pytest.mark.parametrize("ignorable", [False, True])
def test_a_failure_blocks_unless_it_is_ignorable(ignorable):
    config = extended(**FILTER, ignorable=ignorable)
    world = Stage(*nodes(1), gang("a", 2, cpu=1), config=config, answers={Placing: lambda _: DOWN}).run(60)
    if not ignorable:
        assert world.why("a-w-0") == f"SchedulerError: {DOWN}"
        world.answers[Placing] = judging()
        world.run(11)
    assert world.running() == {"a": 2}
    assert rests(world)


def test_a_burst_does_not_queue_up_for_an_extender_that_is_down():
    jobs = [gang(f"j{index}", 1, cpu="100m") for index in range(30)]
    world = Stage(*nodes(1), *jobs, config=extended(**FILTER, ignorable=True), answers={Placing: lambda _: DOWN})
    world.is_silent = True
    for _ in range(2):
        for question in list(world.run(0.01).unanswered):
            world.answer(question)
    assert len(world.run(0.01).running()) == 30


@pytest.mark.parametrize("rank", [HIGH, LOW], ids=["a higher priority", "an older job"])
def test_a_quicker_answer_does_not_beat(rank):
    world = Stage(*nodes(1), gang("h", 1, cpu=8, group=rank), gang("l", 1, cpu=7, group=LOW), config=extended(**FILTER))
    world.is_silent = True
    world.run(0.1)
    assert not world.answer(world.unanswered[1]).run(0.1).running()
    assert world.speak().run().running() == {"h": 1}


def test_an_old_consent_is_not_used():
    pair = gang("a", 2, cpu=8)
    answers = {Placing: judging(lambda pod, node: node == "n1")}
    world = Stage(*nodes(2), pair, config=extended(**FILTER), answers=answers).run()
    world.remove("Node", "n1").run(60)
    world.answers[Placing] = judging(lambda pod, node: node == "n0")
    assert not world.add(node("n2")).run().running()


def test_scores_count_with_the_filter_switched_off():
    config = extended(switches={"enablePredicate": False}, prioritizeVerb="prioritize", **FILTER)
    world = Stage(*nodes(3), gang("a", 1, cpu=1), config=config, answers={Placing: judging(scores={"n1": 50})}).run()
    assert world.placed() == {"a-w-0": "n1"}
    assert not world.asked[0].settings.verbs.predicate


def test_an_elastic_job_grows_past_what_is_asked_at_once():
    answers = {Placing: judging(lambda pod, node: int(pod.rpartition("-")[2]) < 70)}
    world = Stage(node("n", cpu=3), gang("a", 75, 0, cpu=1), config=extended(**FILTER), answers=answers).run()
    assert sorted(world.placed()) == ["a-w-70", "a-w-71", "a-w-72"]


def test_a_resource_that_the_scheduler_ignores_is_left_to_the_extender():
    config = extended(**FILTER, managedResources=[{"name": GPU, "ignoredByScheduler": True}])
    world = Stage(*nodes(1), gang("a", 2, gpu=4), config=config).run()
    assert world.running() == {"a": 2}
    world.engine.configure(configuration())
    assert "Insufficient nvidia.com/gpu" in world.add(gang("b", 1, gpu=1)).run().why("b-w-0")


def test_admission_is_asked_for_each_job_and_again_after_a_rejection():
    sized = {"minResources": {"cpu": "1"}}
    answers = {Admitting: lambda topic: -1 if topic.job.info.key.name == "a" else 1}
    jobs = gang("a", 1, cpu=1, group=sized), gang("b", 1, cpu=1, group=sized)
    world = Stage(*nodes(1), *jobs, config=extended(jobEnqueueableVerb="admit"), answers=answers).run(30)
    assert world.running() == {"b": 1}
    assert world.groups["a"].admission_refusal == "the extender does not admit the job"
    world.answers[Admitting] = lambda _: 0
    assert world.run(11).running() == {"a": 1, "b": 1}
    assert rests(world)


def test_an_overused_queue_gets_nothing_until_the_extender_relents():
    jobs = [gang(name, 1, cpu=1) for name in "ab"]
    config = extended(queueOverusedVerb="overused", **FILTER)
    world = Stage(*nodes(1), *jobs, config=config, answers={Overuse: lambda _: True}).run(30)
    assert world.why("b-w-0") == "WaitingForQueue: the extender says that queue default is overused"
    world.answers[Overuse] = lambda _: False
    assert world.run(11).running() == {"a": 1, "b": 1}
    assert rests(world)


def crowded(answers, **arguments):
    """Two full nodes, and a job that may preempt on either."""
    holders = [gang(name, 1, 0, cpu=8, group=LOW) for name in "ab"]
    world = Stage(*nodes(2), *holders, config=extended(PREEMPT, **arguments)).run()
    world.answers |= answers
    return world.add(gang("urgent", 1, cpu=8, group=HIGH)).run(30)


@pytest.mark.parametrize("refused", ["n0", "n1"])
def test_nobody_is_evicted_from_a_node_that_the_extender_refuses(refused):
    world = crowded({Placing: judging(lambda pod, node: node == refused)}, **FILTER, deallocateFuncVerb="free")
    [victim] = world.evictions
    assert world.placed()[victim] != refused
    assert [topic.task.info.key.name for topic in world.topics(Releasing)] == [victim]
    assert world.remove("Pod", victim).run().placed()["urgent-w-0"] != refused


def test_a_claimant_is_not_bound_where_the_extender_has_changed_its_mind():
    world = crowded({}, **FILTER)
    world.answers[Placing] = judging(lambda pod, node: True)
    assert not world.remove("Pod", *world.evictions).run().placed("urgent")


@pytest.mark.parametrize("verb", ["preemptableVerb", "preemptVerb"])
@pytest.mark.parametrize("chosen", ["a-w-0", "b-w-0"])
def test_the_extender_chooses_the_victims(verb, chosen):
    def choose(topic):
        return {task.info.uid for tasks in topic.by_node.values() for task in tasks if task.info.key.name == chosen}

    assert crowded({Evicting: choose}, **{verb: "victims"}).evictions == [chosen]


@pytest.mark.parametrize(
    ("answer", "ignorable", "evicted", "said"),
    [
        (None, False, 1, "held for it"),
        (set(), False, 0, "The extender spares 2 of the 2 pods"),
        (DOWN, False, 0, f"Nobody is evicted for it, as {DOWN}"),
        (DOWN, True, 1, "held for it"),
    ],
    ids=["it abstains", "it spares all", "it fails", "it fails and is ignorable"],
)
def test_eviction_when_the_extender_names_no_victim(answer, ignorable, evicted, said):
    world = crowded({Evicting: lambda _: answer}, preemptableVerb="victims", ignorable=ignorable)
    assert len(world.evictions) == evicted
    assert said in world.groups["urgent"].why_not
    world.answers[Evicting] = lambda _: None
    assert len(world.run(15).evictions) == 1


def test_a_whole_gang_awaits_consent_if_one_of_its_pods_is_managed():
    mixed = *gang("a", 1, 2, gpu=1), pod("a-launcher", "a", cpu=1)
    config = extended(allocateFuncVerb="allocate", managedResources=[GPU])
    world = Stage(*nodes(1, gpu=1), *mixed, gang("plain", 1, cpu=1), config=config).run()
    [topic] = world.topics(Committing)
    cleared = {task.info.key.name: clearance.is_managed for clearance, task in topic.pods.items()}
    assert (cleared, topic.spare) == ({"a-w-0": True, "a-launcher": False}, 0)
    assert world.grants["plain-w-0"] == ()


def test_room_is_reserved_for_a_gang_that_the_extender_has_not_seen():
    config = extended(more=["reservation"], plugin_arguments={"reservation": {"reservation.after": "1s"}}, **FILTER)
    world = Stage(*nodes(2), gang("first", 1, cpu=8, restartPolicy="Never"), config=config).run()
    world.add(gang("big", 2, cpu=8)).run(30).add(gang("small", 1, cpu=1)).run(30)
    assert "reserved for default/big" in world.why("small-w-0")
    assert world.finish("first-w-0").run(30).running() == {"big": 2}


TOPOLOGIES = {
    "hard": switches.trainer("j", 2, switches.hard(1)),
    "soft": switches.trainer("j", 2, switches.SOFT),
    "partitions": switches.in_partitions("j", 1, 2, switches.hard(1)),
}


@pytest.mark.parametrize("job", TOPOLOGIES.values(), ids=list(TOPOLOGIES))
@pytest.mark.parametrize("is_full", [False, True], ids=["on free nodes", "by eviction"])
def test_a_network_domain_is_chosen_among_the_nodes_that_pass(job, is_full):
    config = extended(PREEMPT, more=["network-topology-aware"], **FILTER)
    holders = [gang(f"low{index}", 1, 0, gpu=8, group={"priorityClassName": "none"}) for index in range(5 * is_full)]
    world = Stage(switches.cluster([2, 3]), *holders, config=config).tell(Priorities({"mid": 50})).run()
    world.answers[Placing] = judging(lambda pod, node: node in ("r0-n0", "r1-n0"))
    world.add(job).run().remove("Pod", *world.evictions).run()
    assert sorted(world.placed("j-").values()) == ["r1-n1", "r1-n2"]


def test_a_lost_member_is_replaced_where_the_extender_allows_and_before_a_newcomer():
    world = Stage(*nodes(3), gang("a", 2, cpu=8), config=extended(**FILTER)).run(60)
    world.answers[Placing] = judging(lambda pod, node: node == "n1")
    world.is_silent = True
    world.remove("Pod", "a-w-1").add(gang("b", 1, cpu=7), pod("a-w-2", "a", cpu=8)).run(0.1)
    world.answer(world.unanswered[-1]).run(0.1).speak().run()
    assert world.placed() == {"a-w-0": "n0", "a-w-2": "n2"}


def test_a_simulation_asks_nothing_and_says_so():
    config = extended(**FILTER)
    world = Stage(*nodes(1), gang("a", 1, cpu=1), config=config)
    world.engine = Engine(config, is_simulated=True)
    assert (world.run().running(), world.asked) == ({"a": 1}, [])
    [remark] = assemble(config, State(is_simulated=True)).remarks
    assert "is not called in a simulation" in remark


@pytest.mark.parametrize("seed", range(25))
def test_no_pod_goes_where_it_is_refused_and_none_sleeps_through_its_chance(seed):
    dice, names = random.Random(seed), [f"n{index}" for index in range(4)]
    barred = {f"j{index}": dice.sample(names, dice.randrange(5)) for index in range(10)}
    answers = {Placing: judging(lambda pod, node: node in barred[pod.partition("-")[0]])}
    world = Stage(*nodes(4, cpu=4), config=extended(PREEMPT, **FILTER), answers=answers)
    world.is_silent, sizes = True, {}
    for name in barred:
        sizes[name] = dice.randint(1, 3)
        world.add(gang(name, sizes[name], cpu=2, group=dice.choice([HIGH, LOW]))).run(dice.choice([0, 0.2, 7]))
        for question in dice.sample(world.unanswered, len(world.unanswered) // 2):
            world.answer(question)
    world.speak().run(25)
    placed = world.placed()
    assert not [pod for pod, node in placed.items() if node in barred[pod.partition("-")[0]]]
    assert all(count == sizes[name] for name, count in world.running().items())
    free = {name: 2 - [*placed.values()].count(name) for name in names}
    for name in barred.keys() - world.running().keys():
        assert sum(slots for node, slots in free.items() if node not in barred[name]) < sizes[name], name
