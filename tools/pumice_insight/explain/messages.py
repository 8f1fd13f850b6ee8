"""Which cause a message tells of. The engine and the statuses use the same words, so one table serves both."""

import re
from collections.abc import Callable
from dataclasses import replace

from pumice_insight.explain.case import Case
from pumice_insight.explain.causes import (
    card_quotas,
    devices,
    extender,
    nodes,
    queues,
    scheduler,
    shares,
    storage,
    topology,
    workload,
)
from pumice_insight.explain.finding import Finding

Cause = Callable[[Case], Finding]

_QUEUE = r"[Qq]ueue (?P<queue>[^\s,]+)"
_LIMIT = r'up to (?P<limit>tier (?:-?\d+|"[^"]*"))'
_PARTY = r"(?P<party>job|subgroup)"
_LONGEST_MESSAGE = 4096

# The first that matches decides. Its named groups become `Case.named`.
_OF_CONTROLLERS: tuple[tuple[str, Cause], ...] = (
    (rf"{_QUEUE} (?:does not exist|to be created)", queues.missing),
    (r"PersistentVolumeClaim (?P<claim>\S+) does not exist", storage.claim_missing),
    (r"exceeded quota:? (?P<quota>[^\s,:]+)", workload.over_quota),
    (r'serviceaccount "(?P<account>[^"]+)" not found', workload.account_missing),
    (r"counts pods of (?P<tasks>.+), which dependsOn(?:.* at most (?P<most>\d+))?", workload.dependency_deadlock),
)
_OF_THE_SCHEDULER: tuple[tuple[str, Cause], ...] = (
    (
        r"failed to bind to node|the scheduler (?:cannot read|has not read|failed on)|no configured action",
        scheduler.scheduler_error,
    ),
    (r"the extender failed: (?P<fault>.+)", extender.failed),
    (r"awaits? the extender's answer", extender.awaited),
    (
        r"(?P<verdict>[Tt]he extender (?:does not admit the job|says that queue \S+ is overused|spares [^.]+))",
        extender.holds_back,
    ),
    (r"(?<!judged, as )plugin \S+ failed in", scheduler.scheduler_error),
    (r"ConfigMap (?P<namespace>[-.\w]+)/(?P<name>[-.\w]+) is malformed: (?P<fault>.+)", devices.config_malformed),
    (r"the annotation (?P<name>\S+) is longer than (?P<most>\d+) characters", devices.annotation_too_long),
    (rf"{_QUEUE} is at its card quota", card_quotas.at_quota),
    (rf"{_QUEUE} gives out no cards, since its \S+ (?P<fault>.+?)(?:\. |$)", card_quotas.malformed),
    (rf"^(?=.*dra-resource-exceeded).*?{_QUEUE} is (?:at|limited by) its capability", devices.class_quota),
    (r"the pod has no PodGroup yet", workload.no_group_yet),
    (r"PodGroup \S+ does not exist", workload.group_missing),
    (rf"{_QUEUE} does not exist", queues.missing),
    (rf"{_QUEUE} is (?P<state>\w+), not Open", queues.closed),
    (rf"{_QUEUE} has child queues", queues.not_a_leaf),
    (rf"{_QUEUE} takes no jobs from namespace", queues.namespace_not_allowed),
    (rf"{_QUEUE} allows a priority of at most (?P<limit>-?\d+).* has (?P<priority>-?\d+)", queues.priority_too_high),
    (rf"{_QUEUE} runs at most (?P<cap>\d+) jobs .*, and (?P<taken>\d+) run", queues.job_cap),
    (rf"{_QUEUE} starts its jobs in order .* behind (?:(?P<head>\S+/[-.\w]*\w)|more)", queues.behind_the_head),
    (r"reserved for (?P<holder>\S+), which has waited long", shares.reserved),
    (rf"{_QUEUE}(?:, which \S+ is part of,)? (?:is at|is limited by|would pass) its capability", shares.at_capability),
    (r"is at its share of the cluster|holds all that it deserves", shares.at_share),
    (
        r"cluster is overused|what the cluster has for it|queues' guarantees|guarantees of other",
        shares.cluster_promised,
    ),
    (r"already wait for nodes|would not fit even if the nodes were empty", shares.cluster_promised),
    (r"That is ResourceQuota (?P<quota>[^\s,]+)", workload.over_quota),
    (rf"hard networkTopology {_LIMIT}, but (?P<why>.+?)(?:\. |$)", topology.no_domains),
    (rf"no HyperNode {_LIMIT} has nodes for the {_PARTY}", topology.no_domains),
    (rf"has pods in (?P<domain>\S+) and must stay in one HyperNode {_LIMIT}", topology.pinned),
    (rf"that share no HyperNode {_LIMIT}", topology.pinned),
    (
        rf"no HyperNode {_LIMIT} has room for (?P<pods>\d+) pod\(s\) of the {_PARTY}: "
        r"the best is (?P<domain>\S+) with room for (?P<room>\d+)",
        topology.no_room,
    ),
    (r'(?P<kind>resourceclaim(?:template)?) "(?P<name>[^"]+)" not found', devices.claim_missing),
    (r'to make a resourceclaim from template "(?P<name>[^"]+)"', devices.claim_not_made),
    (r"device class (?P<name>\S+) does not exist", devices.class_missing),
    (r'resourceclaim "(?P<name>[^"]+)"(?P<fault>[ :].+?)(?:\. |$)', devices.claim_unusable),
    (
        r"(?:^|: )(?P<fault>[^:]*(?:chip .*has the resource|but (?:may have one kind|a card has|only whole cards)).*)",
        devices.bad_request,
    ),
    (
        r"the pod has (?P<feature>[^,]+), which the scheduler's .*needs (?P<needs>.+?)(?:\. |\.?$)",
        scheduler.unsupported,
    ),
    (r"the gang needs \d+|subgroup \S+ needs \d+ pods and has|not enough to reach its minimum", workload.too_few_pods),
    (r'persistentvolumeclaim "(?P<claim>[^"]+)" not found', storage.claim_missing),
    (r'unbound immediate PersistentVolumeClaims: "(?P<claim>[^"]+)" (?P<why>.+?)(?:\. |$)', storage.claim_unbound),
    (r"persistentvolumeclaim |non-existent pv|have their nodes, and wait until", storage.claim_trouble),
    (r"still being released|room was freed by eviction|once resource is released", scheduler.being_released),
    (r"\d+/\d+ nodes are unavailable", nodes.no_node_fits),
)


def by_the_controllers(case: Case) -> Finding:
    return _recognise(case, _OF_CONTROLLERS, workload.refused)


def by_the_scheduler(case: Case) -> Finding:
    return _recognise(case, _OF_THE_SCHEDULER, scheduler.other)


def _recognise(case: Case, table: tuple[tuple[str, Cause], ...], otherwise: Cause) -> Finding:
    message = case.message[:_LONGEST_MESSAGE]
    for pattern, cause in table:
        if found := re.search(pattern, message):
            named = {name: text for name, text in found.groupdict().items() if text}
            return cause(replace(case, message=message, named=named))
    return otherwise(replace(case, message=message))
