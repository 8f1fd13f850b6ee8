"""Binds claims as Kubernetes does, with a provisioner for every class that is instant and never fails."""

from pumice.api.kinds import CSI_NODE, NODE, PERSISTENT_VOLUME, PERSISTENT_VOLUME_CLAIM, POD, STORAGE_CLASS
from pumice.api.objects import JsonObject, Key
from pumice_sandbox.storage import DEFAULT_CLASS
from pumice_scheduler.engine.decisions import VolumeChoice
from pumice_scheduler.engine.storage.inputs import ClaimInfo, ClassInfo, CsiNodeInfo, VolumeInfo
from pumice_simulator.cluster.objects import annotations_of, reference_to, status_of
from pumice_simulator.cluster.store import Store

_IS_DEFAULT = "storageclass.kubernetes.io/is-default-class"


class Volumes:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._unbound: dict[Key, None] = {}
        """The claims that wait for a class or a volume, and not for a pod."""
        self._unclaimed: dict[Key, VolumeInfo] = {}
        store.watch(PERSISTENT_VOLUME_CLAIM, self._claim_changed)
        store.watch(PERSISTENT_VOLUME, self._volume_changed)
        store.watch(STORAGE_CLASS, lambda *_: self._retry())
        store.watch(POD, self._pod_changed)

    def provide(self, claim: JsonObject) -> None:
        """Create a claim unless it exists. Input without any StorageClass gets the default one of the sandbox."""
        if self._store.get(PERSISTENT_VOLUME_CLAIM, Key.of(claim)):
            return
        if "storageClassName" not in claim["spec"] and not self._store.all(STORAGE_CLASS):
            self._store.notes.say(
                "The input has no StorageClass, so claims that name none get volumes that fit any node"
            )
            self._store.insert(STORAGE_CLASS, DEFAULT_CLASS)
        self._store.insert(PERSISTENT_VOLUME_CLAIM, claim)

    def carry_out(self, choice: VolumeChoice) -> None:
        claim = self._store.get(PERSISTENT_VOLUME_CLAIM, choice.claim)
        if claim and not ClaimInfo.of(claim).bound:
            self._bind(claim, choice.volume or self._provision(claim, choice.node))

    def _claim_changed(self, key: Key, *_: JsonObject | None) -> None:
        self._store.soon(self._review, PERSISTENT_VOLUME_CLAIM, key)

    def _volume_changed(self, key: Key, _: JsonObject | None, new: JsonObject | None) -> None:
        self._unclaimed.pop(key, None)
        if new and status_of(new).get("phase") == "Available":
            self._unclaimed[key] = VolumeInfo.of(new)
            self._retry()

    def _pod_changed(self, key: Key, old: JsonObject | None, new: JsonObject | None) -> None:
        if new and not old and any("ephemeral" in volume for volume in new["spec"].get("volumes") or ()):
            self._store.soon(self._provide_ephemeral, POD, key)

    def _provide_ephemeral(self, key: Key) -> None:
        pod = self._store.get(POD, key)
        if not pod or pod["spec"].get("nodeName"):
            return
        for volume in (volume for volume in pod["spec"]["volumes"] if "ephemeral" in volume):
            name, spec = f"{key.name}-{volume['name']}", volume["ephemeral"]["volumeClaimTemplate"]["spec"]
            earlier = self._store.get(PERSISTENT_VOLUME_CLAIM, Key(key.namespace, name))
            if earlier and ClaimInfo.of(earlier).controller not in ("", pod["metadata"]["uid"]):
                self._store.drop(PERSISTENT_VOLUME_CLAIM, Key.of(earlier))
            self.provide(claim_manifest(Key(key.namespace, name), spec, ownerReferences=[reference_to(pod)]))

    def _retry(self) -> None:
        for key in self._unbound:
            self._claim_changed(key)

    def _review(self, key: Key) -> None:
        self._unbound.pop(key, None)
        raw = self._store.get(PERSISTENT_VOLUME_CLAIM, key)
        if raw is None or (claim := ClaimInfo.of(raw)).bound:
            return
        classes = self._store.all(STORAGE_CLASS)
        default = next(
            (name for (_, name), each in classes.items() if annotations_of(each).get(_IS_DEFAULT) == "true"), ""
        )
        if default and not (claim.volume or claim.traits.storage_class or "storageClassName" in raw["spec"]):
            self._store.patch(PERSISTENT_VOLUME_CLAIM, key, {"spec": {"storageClassName": default}})
            return
        storage_class = self._class_of(claim)
        if storage_class and storage_class.waits_for_consumer and not claim.volume:
            return
        if matches := [(each.traits.size, each.name) for each in self._unclaimed.values() if _suits(each, claim)]:
            self._bind(raw, min(matches)[1])
        elif storage_class and storage_class.provisioner and not claim.volume:
            self._bind(raw, self._provision(raw, ""))
        else:
            self._unbound[key] = None

    def _class_of(self, claim: ClaimInfo) -> ClassInfo | None:
        raw = self._store.get(STORAGE_CLASS, Key("", claim.traits.storage_class))
        return ClassInfo.of(raw) if raw else None

    def _provision(self, claim: JsonObject, node: str) -> str:
        name, wanted, storage_class = (
            f"pvc-{claim['metadata']['uid']}",
            claim["spec"],
            self._class_of(ClaimInfo.of(claim)),
        )
        driver = storage_class.driver if storage_class else ""
        spec = {field: wanted[field] for field in ("accessModes", "storageClassName", "volumeMode") if field in wanted}
        spec |= {"capacity": wanted["resources"]["requests"], "csi": {"driver": driver}}
        if terms := self._topology(driver, node):
            spec["nodeAffinity"] = {"required": {"nodeSelectorTerms": [{"matchExpressions": terms}]}}
        identity = {"apiVersion": PERSISTENT_VOLUME.api_version, "kind": PERSISTENT_VOLUME.kind}
        self._store.insert(PERSISTENT_VOLUME, identity | {"metadata": {"name": name}, "spec": spec})
        return name

    def _topology(self, driver: str, node_name: str) -> list[JsonObject]:
        """A new volume is within reach of the nodes that are like the chosen one, as its driver tells them apart."""
        node, drivers = (self._store.get(kind, Key("", node_name)) for kind in (NODE, CSI_NODE))
        if not (node and drivers):
            return []
        labels, wanted = node["metadata"].get("labels") or {}, CsiNodeInfo.of(drivers).topology_keys.get(driver, ())
        return [{"key": key, "operator": "In", "values": [labels[key]]} for key in wanted if key in labels]

    def _bind(self, claim: JsonObject, volume: str) -> None:
        reference = {field: claim["metadata"][field] for field in ("namespace", "name", "uid")}
        bound = {"status": {"phase": "Bound"}}
        self._store.patch(PERSISTENT_VOLUME, Key("", volume), bound | {"spec": {"claimRef": reference}})
        self._store.patch(PERSISTENT_VOLUME_CLAIM, Key.of(claim), bound | {"spec": {"volumeName": volume}})


def claim_manifest(key: Key, spec: JsonObject, **metadata: object) -> JsonObject:
    identity = {"apiVersion": PERSISTENT_VOLUME_CLAIM.api_version, "kind": PERSISTENT_VOLUME_CLAIM.kind}
    return identity | {"metadata": {"namespace": key.namespace, "name": key.name, **metadata}, "spec": spec}


def _suits(volume: VolumeInfo, claim: ClaimInfo) -> bool:
    if claim.volume:
        return volume.name == claim.volume and (volume.free or volume.is_for(claim.key, claim.uid))
    is_selected = claim.selector is None or claim.selector.matches(volume.labels)
    return volume.traits.satisfy(claim.traits) and (
        volume.is_for(claim.key, claim.uid) or (volume.free and is_selected)
    )
