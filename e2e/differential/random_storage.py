"""Random volumes and claims.

Three cases are left out. Two pods of a wave never share an unbound claim, since kube-scheduler's writes to it would
race. No free CSI volume is in a class of another driver: Pumice counts it towards the attach limit at once, and
kube-scheduler only when it is bound. No volume is of a kind that Kubernetes migrates to CSI.
"""

import itertools

from e2e.differential.random_nodes import HOST, NAMES, ZONE, ZONES
from pumice.api import kinds
from pumice_scheduler.engine.storage.inputs import SELECTED_NODE
from tests.scheduler import storage
from tests.scheduler.storage import DRIVER, MANY, ONCE, ONE_POD

BIND_COMPLETED = {"pv.kubernetes.io/bind-completed": "yes"}
_ZONE_LABELS = [ZONE, ZONE, "failure-domain.beta.kubernetes.io/zone"]
_FAST = {"speed": "fast"}


def fixtures():
    """The classes: `local` has only volumes made by hand, and the driver has little room for `zonal` in one zone."""
    in_two_zones = [{"matchLabelExpressions": [{"key": ZONE, "values": ZONES[:2]}]}]
    classes = [
        storage.by_hand("local"),
        storage.storage_class("anywhere"),
        storage.storage_class("zonal", allowedTopologies=in_two_zones),
        storage.storage_class("immediate", mode="Immediate"),
    ]
    capacities = [
        storage.capacity("anywhere", "anywhere", "1Ti", at={}),
        storage.capacity("zonal-large", "zonal", "1Ti", at={ZONE: ZONES[0]}),
        storage.capacity("zonal-small", "zonal", "1Ti", at={ZONE: ZONES[1]}, maximumVolumeSize="1Gi"),
    ]
    return [
        (kinds.CSI_DRIVER, storage.csi_driver()),
        *((kinds.STORAGE_CLASS, each) for each in classes),
        *((kinds.CSI_STORAGE_CAPACITY, each) for each in capacities),
    ]


class RandomStorage:
    """Gives pods their volumes, and collects the objects that those need in `new_volumes` and `new_claims`."""

    def __init__(self, dice):
        self._dice = dice
        self._serials = itertools.count(1)
        self._bound = []
        self.new_volumes, self.new_claims = [], []

    def begin_wave(self, bound_claims):
        self._bound = [(namespace, name) for namespace, name in bound_claims if name.startswith("claim-")]
        self.new_volumes, self.new_claims = [self._free_volume() for _ in range(8)], []

    def equip(self, pod):
        dice, namespace = self._dice, pod["metadata"]["namespace"]
        sources = dice.several(lambda _: self._source(namespace)) if dice.chance(0.38) else []
        pod["spec"]["volumes"] = [{"name": f"v{index}", **source} for index, source in enumerate(sources)]

    def _source(self, namespace):
        dice = self._dice
        if dice.chance(0.12):
            disk = {"targetPortal": "127.0.0.1", "iqn": "iqn.2001-04.com.example:disk", "lun": 0}
            return {"iscsi": disk | {"readOnly": dice.chance(0.5)}}
        if dice.chance(0.06):
            return {"ephemeral": {"volumeClaimTemplate": {"spec": storage.claim_spec(**self._demand())}}}
        make = dice.choices([self._used_claim, self._bound_claim, self._waiting_claim, self._bad_claim], [8, 5, 6, 1.3])
        return {"persistentVolumeClaim": {"claimName": make[0](namespace)}}

    def _used_claim(self, namespace):
        recent = [name for where, name in self._bound if where == namespace][-5:]
        return self._dice.choice(recent) if recent else self._bound_claim(namespace)

    def _bound_claim(self, namespace):
        dice, mode, volume = self._dice, self._dice.one_of(ONCE, MANY, ONE_POD, ONE_POD), f"pv-{next(self._serials):04}"
        name = self._claim(namespace, BIND_COMPLETED, mode=mode, volumeName=volume)
        zones = {dice.choice(_ZONE_LABELS): "__".join(dice.some(ZONES))}
        fields = dice.fields(at=(0.4, self._site()), labels=(0.35, zones))
        driver = DRIVER if mode == ONE_POD or dice.chance(0.8) else None
        reference = {"namespace": namespace, "name": name}
        self.new_volumes.append(storage.volume(volume, mode=mode, driver=driver, claimRef=reference, **fields))
        self._bound.append((namespace, name))
        return name

    def _waiting_claim(self, namespace):
        if self._dice.chance(0.08):
            return self._claim(namespace, {SELECTED_NODE: self._dice.choice(NAMES)}, storage_class="anywhere")
        return self._claim(namespace, {}, **self._demand())

    def _bad_claim(self, namespace):
        flaw = self._dice.one_of(None, "immediate", "no-such-class", "")
        return "missing" if flaw is None else self._claim(namespace, {}, storage_class=flaw)

    def _claim(self, namespace, annotations, **spec):
        name = f"claim-{next(self._serials):04}"
        self.new_claims.append(
            storage.claim(name, metadata={"namespace": namespace, "annotations": annotations}, **spec)
        )
        return name

    def _demand(self):
        dice = self._dice
        demand = {"storage_class": dice.one_of("local", "local", "anywhere", "zonal", "zonal")}
        picky = 0.2 if demand["storage_class"] == "local" else 0
        return demand | dice.fields(size=(0.6, "2Gi"), mode=(picky, MANY), selector=(picky, {"matchLabels": _FAST}))

    def _free_volume(self):
        """No two are of one size: kube-scheduler would choose between them by chance."""
        dice, serial = self._dice, next(self._serials)
        storage_class, driver = dice.one_of(("local", None), ("local", None), ("local", None), ("zonal", DRIVER))
        gibibytes = 1 if driver else dice.randint(1, 3)  # so the larger zonal claims depend on the driver's capacity
        size = str(gibibytes * 2**30 + serial)
        fields = dice.fields(labels=(0.5, _FAST), mode=(0.2, MANY))
        return storage.volume(f"pv-{serial:04}", storage_class, size, at=self._site(), driver=driver, **fields)

    def _site(self):
        return self._dice.one_of({ZONE: self._dice.choice(ZONES)}, {HOST: self._dice.choice(NAMES)})


def ephemeral_claims(pod):
    """What Kubernetes' controller would create for a stored pod."""
    metadata = pod["metadata"]
    owner = {"apiVersion": "v1", "kind": "Pod", "name": metadata["name"], "uid": metadata["uid"], "controller": True}
    return [
        storage.claim(
            f"{metadata['name']}-{volume['name']}",
            metadata={"namespace": metadata["namespace"], "ownerReferences": [owner]},
        )
        | {"spec": volume["ephemeral"]["volumeClaimTemplate"]["spec"]}
        for volume in pod["spec"].get("volumes", ())
        if "ephemeral" in volume
    ]
