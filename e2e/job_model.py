"""A simple model of a job's life, which shares no code with the controller, and random jobs to try it on."""

from collections import Counter

from e2e.support import job, task

EXIT_CODES = (1, 2, 3)
_ENDS = {"AbortJob": "Aborted", "TerminateJob": "Terminated", "CompleteJob": "Completed"}
_ACTIONS = (*_ENDS, *["RestartJob", "RestartTask", "RestartPod", "RestartPartition"] * 2)


def random_policies(rng):
    if rng.random() < 0.1:
        return [{"event": "*", "action": rng.choice(_ACTIONS)}]
    triggers = [{"event": "PodFailed"}, {"event": "PodEvicted"}, {"event": "TaskCompleted"}, {"exitCode": 2}]
    triggers.append({"exitCode": 3, "timeout": "1s"})
    return [trigger | {"action": rng.choice(_ACTIONS)} for trigger in rng.sample(triggers, rng.randrange(4))]


def random_job(name, rng):
    lead, crew = {"policies": random_policies(rng)}, {}
    workers = rng.choice((1, 2))
    if rng.random() < 0.2:
        workers, crew = 4, {"partitionPolicy": {"totalPartitions": 2, "partitionSize": 2}}
    spec = {"maxRetry": rng.randint(1, 4), "policies": random_policies(rng)}
    if rng.random() < 0.3:
        spec["minAvailable"] = workers
    if rng.random() < 0.2:
        spec["minSuccess"] = rng.randint(1, workers + 1)
    if rng.random() < 0.2:
        spec["plugins"] = {"svc": [], "env": []}
    return job(name, task("a", 1, lead, cpu="10m"), task("b", workers, crew, cpu="10m"), **spec)


def pod_name(model, slot):
    return f"{model.name}-{slot[0]}-{slot[1]}"


def prediction(model):
    """What can be seen of the job and its pods once it has come to rest."""
    counts = {phase.lower(): len(model.having(phase)) for phase in ("Running", "Succeeded", "Failed")}
    pods = {"alive": model.having("Running"), "started": model.having("Running"), "created": dict(model.created)}
    return {"phase": model.phase, "retryCount": model.retries, **counts, **pods}


class JobModel:
    """Pods are (task, index). One thing happens at a time, to a job that has come to rest."""

    def __init__(self, manifest):
        self.name, self.spec = manifest["metadata"]["name"], manifest["spec"]
        self.tasks = {each["name"]: each for each in self.spec["tasks"]}
        self.slots = [(name, index) for name, each in self.tasks.items() for index in range(each["replicas"])]
        self.phase, self.retries = "Running", 0
        self.pods = {}
        self.created = Counter()
        self._settle()

    def having(self, *phases):
        return [slot for slot in self.slots if self.pods.get(slot) in phases]

    def exit(self, slot, code):
        self.pods[slot] = "Failed" if code else "Succeeded"
        if code:
            self._react(slot, "PodFailed", code)
        elif all(self.pods[each] == "Succeeded" for each in self.slots if each[0] == slot[0]):
            self._react(slot, "TaskCompleted")
        self._settle()

    def evict(self, slot):
        del self.pods[slot]
        self._react(slot, "PodEvicted")
        self._settle()

    def command(self, action):
        if action == "ResumeJob":
            self.phase = "Running"
        else:
            self._act(action, None)
        self._settle()

    def policy(self, slot, event, code=None):
        policies = (*self.tasks[slot[0]].get("policies", ()), *self.spec["policies"])
        return next((p for p in policies if p.get("event") in (event, "*") or p.get("exitCode", -1) == code), None)

    def _react(self, slot, event, code=None):
        if policy := self.policy(slot, event, code):
            self._act(policy["action"], slot)

    def _act(self, action, slot):
        if action in _ENDS:
            self.phase = _ENDS[action]
        elif victims := self._victims(action, slot):
            self.retries += 1
            if self.retries >= self.spec["maxRetry"]:
                self.phase = "Failed"
            else:
                self.pods = {each: phase for each, phase in self.pods.items() if each not in victims}

    def _victims(self, action, slot):
        if action == "RestartJob":
            return self.slots
        mates = [each for each in self.slots if each[0] == slot[0]]
        if action == "RestartPartition":
            partitioned = "partitionPolicy" in self.tasks[slot[0]]
            return [each for each in mates if partitioned and each[1] // 2 == slot[1] // 2]
        return mates if action == "RestartTask" else [slot]

    def _settle(self):
        if self.phase == "Running":
            self.created.update(slot for slot in self.slots if slot not in self.pods)
            self.pods = dict.fromkeys(self.slots, "Running") | self.pods
            succeeded, enough = len(self.having("Succeeded")), self.spec.get("minSuccess")
            if succeeded >= (enough or len(self.slots) + 1):
                self.phase = "Completed"
            elif not self.having("Running"):
                gang = self.spec.get("minAvailable", len(self.slots))
                self.phase = "Completed" if enough is None and succeeded >= gang else "Failed"
        if self.phase != "Running":
            self.pods = {slot: phase for slot, phase in self.pods.items() if phase != "Running"}
