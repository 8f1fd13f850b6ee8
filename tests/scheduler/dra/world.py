"""A World with the parts of kube-controller-manager and of the shell that concern ResourceClaims."""

from dataclasses import replace

import orjson

from pumice.api.objects import Key
from pumice_scheduler.engine.engine import Engine
from pumice_scheduler.engine.facts.dra import FINALIZER, Consumer, ResourceClaimInfo
from pumice_scheduler.engine.inputs import BindFailed
from pumice_scheduler.plugins.dra.grants import ClaimGrant, FreeClaim
from tests.scheduler.world import PRIORITIES, World

CLAIM = "ResourceClaim"


class DraWorld(World):
    controller_runs = True

    def claims(self):
        return {name: info for (kind, name), info in self.objects.items() if kind == CLAIM}

    def devices(self, prefix=""):
        """By claim. Those from templates are called POD-c0 and so on."""
        return {
            name: [f"{each.device.pool.name}/{each.device.name}" for each in info.allocation.results]
            for name, info in self.claims().items()
            if info.allocation and name.startswith(prefix)
        }

    def allocation(self, name):
        return orjson.loads(self.objects[CLAIM, name].allocation.text)

    def change_claim(self, name, **fields):
        self._put(CLAIM, name, replace(self.objects[CLAIM, name], **fields))
        return self

    def restart(self):
        self.engine = Engine(self.engine.configuration)
        self._inbox = [PRIORITIES, *self.objects.values()]
        return self

    def let_go(self):
        return self.remove("Pod", *(name for name, pod in self.pods().items() if pod.deleting))

    def step(self):
        super().step()
        assert not self.faults, self.faults
        if self.controller_runs:
            self.control()
        return self

    def control(self):
        for name, pod in self.pods().items():
            if (entries := tuple(self._provided(pod, each) for each in pod.claims)) != pod.claims:
                self.change_pod(name, claims=entries)
        live = {pod.uid for pod in self.pods().values() if pod.phase in ("Pending", "Running")}
        for name, claim in self.claims().items():
            if claim.owner and claim.owner not in live:
                self.remove(CLAIM, name)
            else:
                self._keep(claim, [each for each in claim.consumers if each.uid in live or each.resource != "pods"])
        return self

    def _provided(self, pod, entry):
        template = self.objects.get(("ResourceClaimTemplate", entry.template))
        if entry.claim != "" or not template:
            return entry
        name = f"{pod.key.name}-{entry.name}"
        self._put(CLAIM, name, ResourceClaimInfo(Key("default", name), f"{pod.uid}{name}", template.spec, pod.uid))
        return entry._replace(claim=name)

    def _keep(self, claim, consumers):
        if len(consumers) < len(claim.consumers):
            freed = {"allocation": None, "finalizers": ()} if claim.finalizers and not consumers else {}
            self.change_claim(claim.key.name, consumers=tuple(consumers), **freed)

    def _bind(self, info, node_name):
        grant = next((each for each in self.grants[info.key.name] if isinstance(each, ClaimGrant)), None)
        assert bool(grant) == bool(info.claims)
        assert not (grant and grant.fault), grant.fault
        fate = self.refuse(info.key.name)
        for key, choice in grant.choices.items() if grant and fate in (False, "crash") else ():
            claim = self.objects[CLAIM, key.name]
            assert claim.allocation in (None, choice.allocation)
            fresh = {} if claim.allocation else {"allocation": choice.allocation, "finalizers": (FINALIZER,)}
            consumers = tuple(dict.fromkeys((*claim.consumers, Consumer(info.uid, info.key.name))))
            self.change_claim(key.name, consumers=consumers, **fresh)
        if fate:
            self.tell(BindFailed(info.uid, node_name, "denied by a webhook"))
        else:
            self.change_pod(info.key.name, node=node_name, phase="Running")
            self.waits.pop(info.key.name, None)

    def _obey(self, decision):
        if isinstance(decision, FreeClaim):
            self._keep(decision.claim, [])
        super()._obey(decision)
