"""Takes Pumice through a wave that kube-scheduler has scheduled, and notes where the two differ."""

from collections import Counter

import yaml

from e2e.differential import reasons
from e2e.differential.coverage import Coverage
from e2e.differential.mirror import Mirror
from pumice.api.kinds import PERSISTENT_VOLUME, PERSISTENT_VOLUME_CLAIM, POD
from pumice.api.objects import Key


class Comparison:
    def __init__(self):
        self.counts = Counter()
        self.coverage = Coverage()
        self.disagreements = []
        self._mirror = Mirror()

    def replay(self, answers, before, after):
        """`answers` are by pod, in turn. Whatever Pumice chooses, each pod then goes where kube-scheduler put it."""
        mirror = self._mirror
        mirror.catch_up(before | {POD: {key: pod for key, pod in before[POD].items() if key not in answers}})
        for key, answer in answers.items():
            pod = before[POD][key]
            mirror.admit(pod)
            filtering = mirror.filtering(pod)
            self.coverage.note(mirror, pod, filtering)
            self._judge(pod, answer, filtering, mirror.schedule(pod))
            if answer.node:
                self._follow(after[POD][key], after)

    def _judge(self, pod, answer, filtering, node):
        self.counts["placed" if answer.node else "refused"] += 1
        self.counts["same node"] += node is not None and node == answer.node
        self.counts["reasons compared"] += reasons.is_comparable(answer.refusal)
        if differing := sorted(filtering.feasible ^ answer.feasible):
            fault = f"the filters differ on {differing}"
        elif node not in (answer.feasible or [None]):
            fault = f"Pumice's cycle chose {node}"
        elif reasons.is_comparable(answer.refusal) and (filters := reasons.miscounts(answer.refusal, filtering)):
            fault = f"other numbers of nodes are charged to {filters}"
        else:
            return
        details = {
            "kube-scheduler": answer.refusal or sorted(answer.feasible),
            "Pumice": filtering.reasons,
            "labels": pod["metadata"].get("labels"),
            "spec": pod["spec"],
        }
        self.disagreements.append(f"{Key.of(pod)}: {fault}\n{yaml.safe_dump(details, default_flow_style=None)}")

    def _follow(self, pod, cluster):
        namespace, name = Key.of(pod)
        for volume in pod["spec"].get("volumes", ()):
            if "iscsi" not in volume:
                claim_name = volume.get("persistentVolumeClaim", {}).get("claimName", f"{name}-{volume['name']}")
                claim = cluster[PERSISTENT_VOLUME_CLAIM][namespace, claim_name]
                self._mirror.put(PERSISTENT_VOLUME, cluster[PERSISTENT_VOLUME]["", claim["spec"]["volumeName"]])
                self._mirror.put(PERSISTENT_VOLUME_CLAIM, claim)
        self._mirror.put(POD, pod)
