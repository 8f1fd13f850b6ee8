import pytest

from pumice.api import kinds
from pumice_scheduler.actions.placement import Placement
from pumice_scheduler.engine.storage.inputs import SELECTED_NODE, StorageSettings
from tests.scheduler.storage import (
    DRIVER,
    MANY,
    ONE_POD,
    bound,
    by_hand,
    capacity,
    claim,
    csi_driver,
    csi_node,
    ephemeral,
    storage_class,
    uses,
    volume,
)
from tests.scheduler.world import CLAIM, VOLUME, World, configuration, gang, node, pod, pod_group

ZONE = "topology.kubernetes.io/zone"
EAST, WEST = {"zone": "east"}, {"zone": "west"}
CHECKS_CAPACITY = StorageSettings(checks_capacity=True)


def host(name, zone, **fields):
    return node(name, labels={"host": name, "zone": zone, ZONE: zone}, **fields)


def cluster(*objects, config=None, **node_fields):
    """Left to itself, a pod goes to a."""
    hosts = [host(name, zone, **node_fields) for name, zone in {"a": "east", "b": "west", "c": "west"}.items()]
    return World(hosts, *objects, config=config)


def resident(name, on, **fields):
    return pod(name, nodeName=on, cpu=None, **fields)


def nodes_of(world):
    return {name: node_name for name, (node_name, _) in world.held_back.items()} | world.placed("j")


# What there is, what the pod with claim "data" then says, and what lets it start.
WAITS = {
    "missing": ([], 'persistentvolumeclaim "data" not found', bound("data")),
    "being deleted": (bound("data", metadata={"deletionTimestamp": "x"}), '"data" is being deleted', bound("data")),
    "lost": ([claim("data", phase="Lost", volumeName="x")], 'non-existent persistentvolume "x"', bound("data")),
    "its volume is not there": (bound("data")[1:], 'non-existent pv(s) (claim "data")', bound("data")[:1]),
    "no class": ([claim("data")], 'immediate PersistentVolumeClaims: "data" has no storage class', bound("data")),
    "a missing class": ([claim("data", "s")], 'class "s", which does not exist', [storage_class("s")]),
    "an immediate class": (
        [claim("data", "s"), storage_class("s", mode="Immediate")],
        '"data" waits for a volume of storage class "s"',
        bound("data"),
    ),
    "it names its volume": (
        [claim("data", "s", volumeName="v"), storage_class("s")],
        'waits to be bound to persistentvolume "v"',
        bound("data"),
    ),
    "out of reach": (
        bound("data", at={"zone": "north"}),
        """3 node(s) didn't match PersistentVolume's node affinity (claim "data")""",
        [host("d", "north")],
    ),
    "another zone": (
        bound("data", labels={ZONE: "north"}),
        '3 node(s) had no available volume zone (claim "data")',
        bound("data")[:1],
    ),
    "no volume suits": (
        [
            by_hand("s"),
            claim("data", "s", size="2Gi", selector={"matchLabels": {"a": "b"}}),
            volume("small", "s", labels={"a": "b"}),
            volume("unselected", "s", "2Gi"),
            volume("block", "s", "2Gi", labels={"a": "b"}, volumeMode="Block"),
            volume("other-mode", "s", "2Gi", "ReadOnlyMany", labels={"a": "b"}),
            volume("other-class", "t", "2Gi", labels={"a": "b"}),
            volume("set-aside", "s", "2Gi", labels={"a": "b"}, claimRef={"namespace": "default", "name": "x"}),
        ],
        """3 node(s) didn't find available persistent volumes to bind (claim "data")""",
        [volume("right", "s", "2Gi", labels={"a": "b"})],
    ),
    "no capacity": (
        [storage_class("s"), claim("data", "s"), csi_driver(), capacity("c", "s", "9Gi", {}, maximumVolumeSize="1Mi")],
        '3 node(s) did not have enough free storage (claim "data")',
        [capacity("d", "s", "1Gi", WEST)],
    ),
    "the attach limit": (
        [*bound("data"), *(csi_node(name, 0) for name in "abc")],
        f"3 node(s) exceed max volume count ({DRIVER})",
        [csi_node("c", 1)],
    ),
}


@pytest.mark.parametrize(("objects", "why", "cure"), WAITS.values(), ids=list(WAITS))
def test_a_pod_says_which_claim_it_waits_for_and_sleeps_until_the_cure(objects, why, cure, monkeypatch):
    world = cluster(objects, gang("j", 1, **uses("data")), resident("other", "a")).tell(CHECKS_CAPACITY).run()
    assert why in world.why("j-w-0")
    with monkeypatch.context() as patch:
        patch.delattr(Placement, "turn")  # a turn would be a fault
        world.add(bound("unrelated")).run(100)
        if "max volume count" not in why:  # only that can be lifted by a pod's leaving
            world.finish("other").run(100)
    assert not world.faults
    assert world.add(cure).run().bind_claims().placed("j")


# What there is, where the pod with claim "data" goes, and what is chosen for the claim.
CHOICES = {
    "a bound claim": (bound("data", at={"host": "c"}), "c", None),
    "one of several zones": (bound("data", labels={ZONE: "north__west"}), "b", None),
    "the old zone label": (bound("data", labels={"failure-domain.beta.kubernetes.io/zone": "west"}), "b", None),
    "a node without zone labels": ([*bound("data", labels={ZONE: "north"}), node("d")], "d", None),
    "the smallest volume in reach": (
        [
            storage_class("s"),
            claim("data", "s"),
            *(volume("large", "s", "9Gi"), volume("medium", "s", "2Gi", at=EAST), volume("small", "s", at=WEST)),
        ],
        "a",
        "medium",
    ),
    "a volume that is set aside for it": (
        [
            by_hand("s"),
            claim("data", "s"),
            *(volume("free", "s"), volume("mine", "s", at=WEST, claimRef={"namespace": "default", "name": "data"})),
        ],
        "b",
        "mine",
    ),
    "where the class may provision": ([storage_class("s", zones=["west"]), claim("data", "s")], "b", "b"),
    "the node that was selected before a restart": (
        [storage_class("s"), claim("data", "s", metadata={"annotations": {SELECTED_NODE: "c"}})],
        "c",
        "c",
    ),
    "where there is capacity": (
        [storage_class("s"), claim("data", "s"), csi_driver(), capacity("c", "s", "1Gi", {"host": "c"})],
        "c",
        "c",
    ),
    "a driver that reports none": ([storage_class("s"), claim("data", "s"), csi_driver(False)], "a", "a"),
    "a claim to provision counts as attached": ([storage_class("s"), claim("data", "s"), csi_node("a", 0)], "b", "b"),
    "a volume that is not CSI does not": ([*bound("data", driver=""), csi_node("a", 0)], "a", None),
    "nor one that is there already": (
        [*bound("data"), *(csi_node(name, 0) for name in "abc"), resident("r", "c", **uses("data"))],
        "c",
        None,
    ),
}


@pytest.mark.parametrize(("objects", "where", "choice"), CHOICES.values(), ids=list(CHOICES))
def test_where_a_pod_goes_and_what_its_claim_gets(objects, where, choice):
    world = cluster(objects, gang("j", 1, **uses("data"))).tell(CHECKS_CAPACITY).run()
    assert (nodes_of(world), world.choices().get("data")) == ({"j-w-0": where}, choice)


def test_two_claims_of_a_pod_get_two_volumes():
    volumes = volume("a1", "s", at=EAST), volume("c1", "s", at={"host": "c"}), volume("w2", "s", "2Gi", at=WEST)
    world = cluster(by_hand("s"), *volumes, claim("x", "s"), claim("y", "s"), gang("j", 1, **uses("x", "y"))).run()
    assert (nodes_of(world), world.choices()) == ({"j-w-0": "c"}, {"x": "c1", "y": "w2"})


def own_claims(name, size, storage_class="s"):
    pods = [pod(f"{name}-w-{index}", name, **uses(f"{name}{index}")) for index in range(size)]
    return [pod_group(name, size), *pods, *(claim(f"{name}{index}", storage_class) for index in range(size))]


def test_a_gang_that_falls_short_leaves_the_volumes_to_others():
    world = cluster(by_hand("s"), volume("v", "s"), volume("w", "s"), own_claims("j", 3), own_claims("k", 2)).run()
    assert world.choices() == {"k0": "v", "k1": "w"}


def test_a_chosen_volume_is_kept_until_its_pod_goes():
    world = cluster(by_hand("s"), volume("v", "s"), own_claims("j", 1)).run().add(own_claims("k", 1)).run(100)
    assert world.choices() == {"j0": "v"}
    assert world.remove("Pod", "j-w-0").run().choices() == {"k0": "v"}


def test_a_group_says_so_while_its_claim_is_being_bound():
    world = cluster(storage_class("s"), claim("data", "s"), gang("j", 2, **uses("data"))).run()
    want = '2/2 tasks in gang have their nodes, and wait until persistentvolumeclaim "data" is provisioned for node a'
    assert world.groups["j"].why_not == want
    assert world.bind_claims().run().groups["j"].why_not is None


def test_the_choice_for_a_pod_outlasts_a_change_to_the_pod():
    world = cluster(by_hand("s"), volume("v", "s"), own_claims("j", 1)).run()
    world.add(pod("j-w-0", "j", tolerations=[{"operator": "Exists"}], **uses("j0")), own_claims("k", 1))
    assert world.run().choices() == {"j0": "v"}


def shared(size, *objects, mode="ReadWriteOnce"):
    """Each of a, b and c has room for two of the gang's pods."""
    return cluster(claim("data", "s", mode=mode), gang("j", size, gpu=1, **uses("data")), *objects, gpu=2).run()


def test_a_gang_goes_to_a_node_that_has_room_for_all_who_share_a_new_single_node_volume():
    world = shared(3, storage_class("s"), host("d", "west", gpu=3))
    assert (set(nodes_of(world).values()), world.choices()) == ({"d"}, {"data": "d"})
    assert world.bind_claims().run().running() == {"j": 3}


def test_without_such_a_node_it_says_why():
    world = shared(3, storage_class("s"))
    assert not world.choices()
    assert 'claim "data" goes with the node chosen for its first pod' in world.groups["j"].why_not


def test_a_new_volume_for_many_nodes_lets_the_gang_spread_as_far_as_its_driver_reaches():
    assert set(nodes_of(shared(6, storage_class("s"), mode=MANY)).values()) == {"a", "b", "c"}
    world = shared(4, storage_class("s"), [csi_node(name, topology_keys=["zone"]) for name in "abc"], mode=MANY)
    assert (set(nodes_of(world).values()), world.choices()) == ({"b", "c"}, {"data": "b"})


def test_a_gang_takes_the_volume_that_enough_nodes_reach():
    world = shared(4, by_hand("s"), volume("east", "s", at=EAST), volume("west", "s", at=WEST))
    assert (len(nodes_of(world)), world.choices()) == (4, {"data": "west"})


def test_when_a_provisioner_gives_up_the_other_nodes_are_tried_in_turn():
    world, tried = shared(2, storage_class("s")), []
    for _ in range(4):
        tried.append(world.choices()["data"])
        assert set(nodes_of(world).values()) == {tried[-1]}
        world.give_up("data").run(20)
    assert tried == ["a", "b", "c", "a"]


def test_a_pod_names_the_selected_node_that_has_gone_until_the_provisioner_gives_it_up():
    selected = claim("data", "s", metadata={"annotations": {SELECTED_NODE: "lost"}})
    world = cluster(storage_class("s"), selected, gang("j", 1, **uses("data"))).run()
    assert 'claim "data" goes with its selected node lost' in world.why("j-w-0")
    assert world.add(claim("data", "s")).run().choices() == {"data": "a"}


def test_an_ephemeral_volume_needs_the_claim_that_its_pod_owns():
    world = cluster(storage_class("s"), gang("j", 1, **ephemeral("tmp", "s"))).run()
    assert 'ephemeral volume controller to create the persistentvolumeclaim "j-w-0-tmp"' in world.why("j-w-0")
    assert "pod is not owner" in world.add(claim("j-w-0-tmp", "s")).run().why("j-w-0")
    owner = {"ownerReferences": [{"uid": world.objects["Pod", "j-w-0"].uid, "controller": True}]}
    assert world.remove(CLAIM, "j-w-0-tmp").add(claim("j-w-0-tmp", "s", metadata=owner)).run().choices()


def test_mending_holds_room_for_a_pod_whose_claim_is_yet_to_come():
    world = World(node("a", cpu=2), bound("data"), gang("j", 2, **uses("data"))).run().add(gang("rival", 1))
    world.remove("Pod", "j-w-1").add(pod("j-w-1", "j", **uses("late"))).run(60)
    assert world.add(bound("late")).run().running() == {"j": 2}


def test_a_claim_for_one_pod_has_one_at_a_time_until_that_one_is_gone():
    world = cluster(bound("data", ONE_POD), gang("j", 2, 1, **uses("data"))).run()
    assert '"data" is ReadWriteOncePod, and another pod uses it' in world.why("j-w-1")
    assert list(world.change_pod("j-w-0", deleting=True).run().placed()) == ["j-w-0"]
    assert list(world.remove("Pod", "j-w-0").run().placed()) == ["j-w-1"]


@pytest.mark.parametrize(("read_only", "want"), [(True, 2), (False, 1)])
def test_only_readers_share_an_inline_disk_on_a_node(read_only, want):
    disk = {"name": "v", "gcePersistentDisk": {"pdName": "d", "readOnly": read_only}}
    assert len(World(node("a"), gang("j", 2, 1, volumes=[disk])).run().placed()) == want


def test_attach_limits_count_other_schedulers_pods_and_a_shared_volume_once():
    world = World(node("a"), csi_node("a", 2), resident("r", "a", **uses("theirs")), bound("theirs"), bound("data"))
    assert world.add(bound("more"), gang("j", 3, **uses("data")), gang("k", 1, **uses("more"))).run().running() == {
        "": 1,
        "j": 3,
    }
    assert world.finish("r").run().running() == {"j": 3, "k": 1}


def test_an_ignored_provisioner_has_no_limit():
    world = World(node("a"), csi_node("a", 0), bound("data"), gang("j", 1, **uses("data"))).run()
    assert not world.placed()
    assert world.tell(StorageSettings(ignored_provisioners=frozenset([DRIVER]))).run().placed()


SWITCHES = {
    "VolumeBinding": [],
    "VolumeZone": bound("data", labels={ZONE: "north"}),
    "NodeVolumeLimits": [*bound("data"), *(csi_node(name, 0) for name in "abc")],
}


@pytest.mark.parametrize(("name", "objects"), SWITCHES.items(), ids=list(SWITCHES))
def test_a_check_can_be_switched_off(name, objects):
    config = configuration(arguments={"predicates": {f"predicate.{name}Enable": False}})
    assert cluster(objects, gang("j", 1, **uses("data")), config=config).run().placed()


UNREADABLE = {
    kinds.PERSISTENT_VOLUME_CLAIM: {"plain"},
    kinds.PERSISTENT_VOLUME: {"plain"},
    kinds.STORAGE_CLASS: {"plain", "nfs", "csi"},
    kinds.CSI_NODE: {"plain", "nfs"},
    kinds.CSI_STORAGE_CAPACITY: {"plain", "nfs", "csi"},
}


@pytest.mark.parametrize(("kind", "unaffected"), UNREADABLE.items(), ids=[kind.kind for kind in UNREADABLE])
def test_without_a_kind_only_the_pods_that_need_it_wait(kind, unaffected):
    world = cluster(bound("nfs", driver=""), bound("csi"), storage_class("s"), claim("new", "s"), gang("plain", 1))
    world.add(*(gang(name, 1, **uses(name)) for name in ("nfs", "csi", "new")))
    assert set(world.tell(StorageSettings(True, unreadable=frozenset([kind]))).run().running()) == unaffected
    assert f'SchedulerError: the scheduler cannot read {kind.resource}, which claim "new" needs' in world.why("new-w-0")
    assert len(world.tell(CHECKS_CAPACITY).run().bind_claims().running()) == 4


def test_pods_that_share_a_claim_share_a_shape_and_all_others_a_ranking():
    world = cluster(bound("data"), storage_class("s"), gang("j", 5, **uses("data")), own_claims("k", 5)).run()
    assert len({info.shape for info in world.pods("j").values()}) == 1
    assert len(world.engine._search.rankings._cache) == 1


def test_nothing_is_remembered_of_what_has_gone():
    world = cluster(by_hand("s"), volume("v", "s"), own_claims("j", 1)).run().bind_claims().run()
    world.remove(CLAIM, "j0").remove(VOLUME, "v").remove("Pod", "j-w-0").run()
    storage = world.engine.state.storage
    assert not any((storage.claims.by_key, storage.claims.attached, storage.claims.chosen_volumes))
    assert not any((storage.volumes, storage.free_volumes, storage._set_aside, storage._claims_of_volume))
