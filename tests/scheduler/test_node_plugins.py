"""nodegroup and resource-strategy-fit, and the nested arguments that the latter takes."""

import random

import pytest

from pumice.api import keys
from pumice_scheduler.engine.arguments import ConfigurationError
from pumice_scheduler.engine.assembly import assemble
from pumice_scheduler.engine.state import State
from tests.scheduler.world import GPU, World, configuration, gang, node, pod, queue

FIT = "resource-strategy-fit"
MOST, LEAST = "MostAllocated", "LeastAllocated"


def only(name, arguments=None, **switches):
    return configuration(tiers=[["gang", {"name": name, "arguments": arguments, **switches}]])


def answers(config, *objects):
    """By node, its score for the one waiting pod, or else why it refuses it."""
    world = World(*objects, config=configuration("enqueue", [])).run()
    state = world.engine.state
    policy = assemble(config, state).policy
    for member in policy.members:
        member.plugin.begin_cycle()
    state.traits_of = policy.traits
    [task] = [task for task in state.tasks.values() if not task.node]
    state.reshape(task.job)
    view = state.nodes.view()
    scores, refusals = policy.score(task.shape, view), list(policy.filter(task.shape, view))
    return {
        each.name: next((r.reason for r in refusals if r.refused[each.row]), None)
        or (0 if scores is None else round(scores[each.row], 2))
        for each in view
        if each
    }


def affinity(required=(), preferred=(), forbidden=(), avoided=()):
    def lists(must, may):
        return {
            "requiredDuringSchedulingIgnoredDuringExecution": list(must),
            "preferredDuringSchedulingIgnoredDuringExecution": list(may),
        }

    return {"nodeGroupAffinity": lists(required, preferred), "nodeGroupAntiAffinity": lists(forbidden, avoided)}


GROUPS = [*(node(name, labels={keys.NODE_GROUP: name}) for name in "abc"), node("plain")]
NO_LABEL, NO_LIST = "node group label not found", "node group affinity not specified"
UNWANTED = "node does not satisfy the node group affinity"
AFFINITIES = {
    "none": (None, {}, [NO_LIST, NO_LIST, NO_LIST, NO_LABEL]),
    "none, not strict": (None, {"strict": False}, [NO_LIST, NO_LIST, NO_LIST, 0]),
    "empty lists": (affinity(), {"strict": False}, [NO_LIST, NO_LIST, NO_LIST, 0]),
    "required": (affinity("a"), {"strict": False}, [100, UNWANTED, UNWANTED, NO_LABEL]),
    "required and preferred": (affinity("ab", "bc"), {}, [100, 150, 50, NO_LABEL]),
    "in order": (affinity("", "cab"), {"enablePreferredOrder": True}, [33.33, 16.67, 50, NO_LABEL]),
    "avoided": (affinity("ab", avoided="bc"), {}, [100, -1, -1, NO_LABEL]),
    "forbidden beats all": (affinity("a", "b", "abc", "c"), {}, [UNWANTED, UNWANTED, UNWANTED, NO_LABEL]),
}


@pytest.mark.parametrize(("given", "arguments", "want"), AFFINITIES.values(), ids=list(AFFINITIES))
def test_node_groups(given, arguments, want):
    got = answers(only("nodegroup", arguments), GROUPS, queue("q", affinity=given), gang("j", 1, queue="q"))
    assert got == dict(zip(["a", "b", "c", "plain"], want, strict=True))


def test_a_job_is_tried_again_when_its_queue_comes_or_changes():
    world = World(GROUPS, gang("j", 1, queue="q"), config=only("nodegroup")).run()
    assert f"3 {UNWANTED}" in world.add(queue("q", affinity=affinity("x"))).run().why("j-w-0")
    assert world.add(queue("q", affinity=affinity("b"))).run().placed() == {"j-w-0": "b"}


def test_equal_pods_of_different_queues_go_to_their_own_groups():
    jobs = [[queue(name, affinity=affinity(name)), *gang(name, 1, queue=name)] for name in "cb"]
    assert World(GROUPS, *jobs, config=only("nodegroup")).run().placed() == {"c-w-0": "c", "b-w-0": "b"}


@pytest.mark.parametrize("inherits", [True, False])
def test_a_queue_takes_its_nearest_ancestor_s_affinity(inherits):
    tree = [queue("top", affinity=affinity("a")), queue("mid", parent="top"), queue("leaf", parent="mid")]
    config = only("nodegroup", enableHierarchy=inherits)
    world = World(GROUPS, tree, gang("j", 2, 1, queue="leaf", cpu=8), config=config).run()
    world.add(queue("mid", parent="top", affinity=affinity("c"))).run()
    assert world.placed() == ({"j-w-0": "a", "j-w-1": "c"} if inherits else {})


def test_a_loop_of_parents_stops_nobody():
    loop = [queue("x", parent="y"), queue("y", parent="x")]
    config = only("nodegroup", {"strict": False}, enableHierarchy=True)
    assert answers(config, GROUPS, loop, gang("j", 1, queue="x"))["plain"] == 0


def resources(**by_name):
    return {"resources": {name: {"type": kind, "weight": weight} for name, (kind, weight) in by_name.items()}}


def own(kind, weights):
    return {name: value for name, value in {keys.SCORING_TYPE: kind, keys.SCORING_WEIGHTS: weights}.items() if value}


# With the pod, the node has 1/2 of its cpu, 3/8 of its memory and 1/4 of its GPUs in use.
STRATEGIES = {
    "by default cpu and memory are spread": ({}, {}, 562.5),
    "binpack's figure": (resources(cpu=(MOST, 5), memory=(MOST, 1)), {}, 479.17),
    "mixed": ({"resourceStrategyFitWeight": 1, **resources(**{GPU: (MOST, 2), "memory": (LEAST, 1)})}, {}, 37.5),
    "switched off": ({"resourceStrategyFitWeight": 0}, {}, 0),
    "an unknown type spreads, and no weight is 1": (resources(memory=("Most", 0), cpu=(MOST, -3)), {}, 562.5),
    "what the pod does not request is left out": (resources(**{"a.io/b": (MOST, 9), "cpu": (MOST, 1)}), {}, 500),
    "a wildcard": (resources(**{"nvidia.com/*": (MOST, 1)}), {}, 250),
    "the longest prefix wins": (resources(**{"nv*": (MOST, 1), f"{GPU}*": (LEAST, 1), "n*": (MOST, 1)}), {}, 750),
    "the exact name wins": (resources(**{f"{GPU}*": (LEAST, 1), GPU: (MOST, 1)}), {}, 250),
    "bad wildcards": (resources(**{"*": (LEAST, 1), "*/gpu": (LEAST, 1), "p*": (MOST, 1), "cpu": (MOST, 1)}), {}, 500),
    "the pod's own": ({}, own(MOST, '{"cpu": 5, "memory": 1}'), 479.17),
    "its own, spread": ({}, own(LEAST, '{"nvidia.com/gpu": 2}'), 750),
    "weights without a type are ignored": ({}, own(None, '{"cpu": 5}'), 562.5),
    "a type without weights": ({}, own(MOST, None), 0),
    "no JSON": ({}, own(MOST, "{cpu: 5}"), 0),
    "no map": ({}, own(MOST, "[" * 2000 + "]" * 2000), 0),
    "no integer": ({}, own(MOST, '{"cpu": true}'), 0),
    "a huge weight": ({}, own(MOST, '{"cpu": 99999999999}'), 0),
    "huge JSON": ({}, own(MOST, '{"cpu": 1' + " " * 5000 + "}"), 0),
}


@pytest.mark.parametrize(("arguments", "annotations", "score"), STRATEGIES.values(), ids=list(STRATEGIES))
def test_strategies(arguments, annotations, score):
    half_used = node("n0", gpu=4), pod("other", cpu=2, memory="8Gi", nodeName="n0")
    job = gang("j", 1, cpu=2, memory="4Gi", gpu=1, annotations=annotations)
    assert answers(only(FIT, arguments), *half_used, job) == {"n0": score}


def test_gpus_are_packed_while_cpu_is_spread():
    config = only(FIT, resources(**{GPU: (MOST, 2), "cpu": (LEAST, 1)}))
    world = World(node("a", gpu=4), node("b", gpu=4), gang("gpu", 3, gpu=1), config=config).run()
    world.add(gang("cpu", 3)).run()
    assert (set(world.placed("gpu").values()), set(world.placed("cpu").values())) == ({"a"}, {"b"})


@pytest.mark.parametrize(
    ("enable", "gpu", "want"), [(True, 0, [200, 50, 0]), (True, 1, [0, 50, 0]), (False, 0, [0, 0, 0])]
)
def test_scarce_resources_are_avoided(enable, gpu, want):
    sra = {"enable": enable, "resources": f"{GPU}, a.io/fpga", "weight": 2, "resourceWeight": {GPU: 3}}
    both = node("both", gpu=1)
    both["status"]["allocatable"]["a.io/fpga"] = "1"
    config = only(FIT, {"resourceStrategyFitWeight": 0, "sra": sra})
    got = answers(config, node("none"), node("gpu", gpu=1), both, gang("j", 1, gpu=gpu))
    assert got == dict(zip(["none", "gpu", "both"], want, strict=True))


def proportional(cpu=2, memory=4, enable=True):
    proportions = {f"{GPU}.cpu": cpu, f"{GPU}.memory": memory}
    given = {"enable": enable, "resources": GPU, "resourceProportion": proportions}
    return only(FIT, {"resourceStrategyFitWeight": 0, "proportional": given})


SHORT = f"proportional of resource {GPU} check failed"
PROPORTIONS = {
    "just enough cpu is left": (proportional(), {"cpu": 4}, 0),
    "too little cpu": (proportional(), {"cpu": "4001m"}, SHORT),
    "a fraction of a core": (proportional(cpu=0.5), {"cpu": 7}, 0),
    "just enough memory is left": (proportional(), {"memory": "12G"}, 0),
    "too little memory": (proportional(), {"memory": "12001M"}, SHORT),
    "a pod that uses a GPU": (proportional(), {"cpu": 8, "gpu": 1}, 0),
    "not enabled": (proportional(enable=False), {"cpu": 8}, 0),
}


@pytest.mark.parametrize(("config", "requests", "want"), PROPORTIONS.values(), ids=list(PROPORTIONS))
def test_idle_gpus_keep_their_cpu_and_memory(config, requests, want):
    assert answers(config, node("n0", memory="20G", gpu=2), gang("j", 1, **requests)) == {"n0": want}


def test_a_pod_that_was_kept_off_starts_when_another_leaves_or_takes_the_gpus():
    world = World(node("n0", gpu=2), gang("j", 8, 1), config=proportional()).run()
    assert (world.running(), SHORT in world.why("j-w-7")) == ({"j": 4}, True)
    assert world.finish("j-w-0").run().running() == {"j": 4}
    assert world.add(gang("gpu", 1, gpu=2)).run().running() == {"j": 7, "gpu": 1}


@pytest.mark.parametrize("seed", range(20))
def test_no_way_of_placing_a_gang_strands_a_gpu(seed):
    rng = random.Random(seed)
    gpus = {f"n{index}": rng.randrange(4) for index in range(3)}
    cpus = {f"j-w-{index}": rng.randint(1, 3) for index in range(rng.randint(4, 8))}
    members = [pod(name, "j", cpu=cpu) for name, cpu in cpus.items()]
    cluster = [node(name, gpu=count) for name, count in gpus.items()]
    world = World(cluster, gang("j", 0, len(cpus)), members, config=proportional()).run()
    for name, count in gpus.items():
        assert sum(cpus[each] for each, place in world.placed().items() if place == name) <= 8 - 2 * count


REMARKS = {
    "at the top": (FIT, {"resource": {}}, "resource is unknown (did you mean resources?)"),
    "two deep": (FIT, {"sra": {"enabled": True}}, "sra.enabled is unknown (did you mean enable?)"),
    "three deep": (
        FIT,
        {"resources": {"cpu": {"wieght": 1}}},
        "resources.cpu.wieght is unknown (did you mean weight?)",
    ),
    "like no other": (FIT, {"sra": {7: 1}}, "sra.7 is unknown"),
    "a weight for what is not listed": (FIT, {"sra": {"resourceWeight": {"a": 1}}}, "sra.resourceWeight.a is unknown"),
    "a wildcard": (FIT, {"resources": {"*": {}}}, "resources.* has no effect: a * may only end a name, after a prefix"),
    "a type": (
        FIT,
        resources(cpu=("Most", 1)),
        f"resources.cpu.type is neither {MOST} nor {LEAST}, and counts as the latter",
    ),
    "a prefix": (
        "tdm",
        {"tdm.revocable_zone.a": "1:00-2:00"},
        "tdm.revocable_zone.a is unknown (did you mean tdm.revocable-zone.a?)",
    ),
    "beside a prefix": ("tdm", {"tdm.timeZone": "UTC"}, "tdm.timeZone is unknown (did you mean tdm.timezone?)"),
}


@pytest.mark.parametrize(("name", "arguments", "remark"), REMARKS.values(), ids=list(REMARKS))
def test_arguments_that_are_not_read_are_remarked_on(name, arguments, remark):
    assert assemble(only(name, arguments), State()).remarks == [f"{name}: argument {remark}"]


INVALID = {
    "resources must be a mapping, not 'cpu'": {"resources": "cpu"},
    "resources.cpu must be a mapping, not a list": {"resources": {"cpu": [MOST]}},
    "resources.cpu.weight must be a whole number, not 'heavy'": resources(cpu=(MOST, "heavy")),
    "sra.resources must be one comma-separated string, not a list": {"sra": {"resources": [GPU]}},
    "proportional.enable must be true or false, not 'maybe'": {"proportional": {"enable": "maybe"}},
}


@pytest.mark.parametrize(("message", "arguments"), INVALID.items(), ids=list(INVALID))
def test_a_wrong_type_at_any_depth_makes_the_file_invalid(message, arguments):
    with pytest.raises(ConfigurationError) as refusal:
        assemble(only(FIT, arguments), State())
    assert str(refusal.value) == f"{FIT}: {message}"
