from pumice_scheduler.plugins.deviceshare.grants import NodeLock
from tests.scheduler.nvidia.rig import GPU_MEMORY, GPU_NUMBER, INDEX, Rig, asking, numbered_node
from tests.scheduler.world import START


def test_sharing_takes_the_lowest_healthy_card_with_room():
    demands = {"a": 600, "b": 600, "c": 400, "d": 500}
    pods = (asking(name, {GPU_MEMORY: memory}) for name, memory in demands.items())
    rig = Rig(numbered_node("n0", 3, 3002, unhealthy="0"), *pods, mode="GPUSharing", NodeLockEnable=True).run()
    assert [rig.cards(name) for name in "abc"] == ["1", "2", "1"]
    assert "1 GpuShare no enough gpu memory on node n0." in rig.restart().run().cards("d")
    (grant,) = rig.grants["a-w-0"]
    assert grant.annotations(START + 0.25) == {INDEX: "1", "volcano.sh/predicate-time": "1800000000250000000"}
    assert grant.lock == NodeLock("gpu", released_by_node=True)


def test_a_pod_shares_one_card_for_its_containers_or_its_largest_init_container():
    two = asking("two", {GPU_MEMORY: 300}, {GPU_MEMORY: 300})
    init = asking("init", {GPU_MEMORY: 1}, init=[{GPU_MEMORY: 500}, {GPU_MEMORY: 450}])
    rig = Rig(numbered_node("n0", 2, 2000), two, init, asking("last", {GPU_MEMORY: 500}), mode="GPUSharing").run()
    assert [rig.cards(name) for name in ("two", "init", "last")] == ["0", "1", "1"]


def test_number_takes_the_lowest_cards_that_have_no_pod():
    old = asking("old", {GPU_MEMORY: 1}, holds="1")
    nodes = numbered_node("n0", 4, 4000), numbered_node("n1", 2, 2000, unhealthy="1,7,x")
    pods = asking("a", {GPU_NUMBER: 2}), asking("b", {GPU_NUMBER: 2})
    rig = Rig(*nodes, old, *pods, mode="GPUNumber", NodeLockEnable=True).run()
    assert (rig.cards("a"), rig.grants["a-w-0"][0].lock) == ("0,2", None)
    assert "1 GpuNumber no enough gpu number on node n0, 1 GpuNumber" in rig.restart().run().cards("b")


def test_a_node_that_claims_a_billion_cards_has_none():
    nodes = [numbered_node(name, 10**9, 10**12) for name in ("n1", "n0")]
    rig = Rig(nodes, asking("a", {GPU_NUMBER: 1}), mode="GPUNumber").run()
    assert "2 GpuNumber no enough gpu number on node n0 and others." in rig.cards("a")
