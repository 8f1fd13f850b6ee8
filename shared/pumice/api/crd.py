"""The CustomResourceDefinitions of all kinds. `crds/` is generated from them."""

import inspect
from dataclasses import dataclass

from pumice.api import crd_revision, kinds
from pumice.api.colocation import ColocationConfiguration
from pumice.api.command import Command
from pumice.api.cronjob import CronJob
from pumice.api.hyperjob import HyperJob
from pumice.api.hypernode import HyperNode
from pumice.api.job import Job
from pumice.api.jobflow import JobFlow, JobTemplate
from pumice.api.member_cluster import MemberCluster
from pumice.api.meta import Resource
from pumice.api.nodeshard import NodeShard
from pumice.api.numatopology import Numatopology
from pumice.api.objects import JsonObject
from pumice.api.podgroup import PodGroup
from pumice.api.queue import Queue
from pumice.api.schema import structural_schema
from pumice.api.volcanojob import VolcanoJob

_TYPE_FIELDS = {
    "apiVersion": {"description": "The API group and version of the object.", "type": "string"},
    "kind": {"description": "The kind of the object.", "type": "string"},
}


@dataclass(frozen=True)
class Column:
    """A column of `kubectl get`."""

    name: str
    path: str
    type: str = "string"
    wide_only: bool = False

    def to_json(self) -> JsonObject:
        return {"name": self.name, "type": self.type, "jsonPath": self.path} | (
            {"priority": 1} if self.wide_only else {}
        )


@dataclass(frozen=True)
class Definition:
    kind: kinds.Kind
    model: type[Resource]
    short_names: tuple[str, ...] = ()
    columns: tuple[Column, ...] = ()
    status_subresource: bool = True

    def to_json(self) -> JsonObject:
        names: JsonObject = {
            "kind": self.kind.kind,
            "listKind": f"{self.kind.kind}List",
            "plural": self.kind.plural,
            "singular": self.kind.kind.lower(),
        }
        if self.short_names:
            names["shortNames"] = list(self.short_names)
        return {
            "apiVersion": kinds.CUSTOM_RESOURCE_DEFINITION.api_version,
            "kind": kinds.CUSTOM_RESOURCE_DEFINITION.kind,
            "metadata": {
                "name": self.kind.resource,
                "annotations": {crd_revision.ANNOTATION: str(crd_revision.REVISION)},
            },
            "spec": {
                "group": self.kind.group,
                "names": names,
                "scope": "Namespaced" if self.kind.namespaced else "Cluster",
                "versions": [self._version()],
            },
        }

    def _version(self) -> JsonObject:
        version: JsonObject = {"name": self.kind.version, "served": True, "storage": True}
        if self.status_subresource:
            version["subresources"] = {"status": {}}
        if self.columns:
            version["additionalPrinterColumns"] = [column.to_json() for column in self.columns]
        return version | {"schema": {"openAPIV3Schema": self._schema()}}

    def _schema(self) -> JsonObject:
        schema = {"description": inspect.getdoc(self.model), **structural_schema(self.model)}
        schema["properties"] = {name: dict(field) for name, field in _TYPE_FIELDS.items()} | schema["properties"]
        return schema


def _age(title: str) -> Column:
    return Column(title, ".metadata.creationTimestamp", "date")


def _condition(name: str, field: str) -> str:
    return f'.status.conditions[?(@.type=="{name}")].{field}'


_RUNNING = Column("RUNNINGS", ".status.running", "integer")
_QUEUE = Column("QUEUE", ".spec.queue", wide_only=True)

DEFINITIONS = (
    Definition(
        kinds.JOB,
        Job,
        short_names=("vcjob", "vj"),
        columns=(
            Column("STATUS", ".status.state.phase"),
            Column("minAvailable", ".status.minAvailable", "integer"),
            _RUNNING,
            _age("AGE"),
            _QUEUE,
        ),
    ),
    Definition(
        kinds.POD_GROUP,
        PodGroup,
        short_names=("pg", "podgroup-v1beta1"),
        columns=(
            Column("STATUS", ".status.phase"),
            Column("minMember", ".spec.minMember", "integer"),
            _RUNNING,
            _age("AGE"),
            _QUEUE,
        ),
        # Other operators create and replace groups with their status in them.
        status_subresource=False,
    ),
    Definition(kinds.QUEUE, Queue, short_names=("q", "queue-v1beta1"), columns=(Column("PARENT", ".spec.parent"),)),
    Definition(kinds.COMMAND, Command, status_subresource=False),
    Definition(kinds.CRON_JOB, CronJob, short_names=("cronvcjob", "cronvj")),
    Definition(
        kinds.JOB_FLOW,
        JobFlow,
        short_names=("jf",),
        columns=(Column("Status", ".status.state.phase"), _age("Age")),
    ),
    Definition(kinds.JOB_TEMPLATE, JobTemplate, short_names=("jt",)),
    Definition(
        kinds.VOLCANO_JOB,
        VolcanoJob,
        columns=(
            Column("STATUS", ".status.state.phase"),
            Column("REASON", ".status.state.reason"),
            Column("minAvailable", ".status.minAvailable", "integer"),
            _RUNNING,
            _age("AGE"),
            _QUEUE,
        ),
    ),
    Definition(
        kinds.HYPER_NODE,
        HyperNode,
        short_names=("hn",),
        columns=(
            Column("Tier", ".spec.tier"),
            Column("TierName", ".spec.tierName"),
            Column("NodeCount", ".status.nodeCount", "integer"),
            _age("Age"),
        ),
    ),
    Definition(kinds.NUMATOPOLOGY, Numatopology, short_names=("numatopo",), status_subresource=False),
    Definition(
        kinds.COLOCATION_CONFIGURATION,
        ColocationConfiguration,
        columns=(
            Column("IN FORCE", _condition("InForce", "status")),
            Column("NODES", ".status.nodes", "integer"),
            Column("PODS", ".status.pods", "integer"),
            Column("REASON", _condition("InForce", "reason")),
            _age("AGE"),
            Column("MESSAGE", _condition("InForce", "message"), wide_only=True),
        ),
    ),
    Definition(kinds.NODE_SHARD, NodeShard, short_names=("nsh",), columns=(_age("AGE"),)),
    Definition(
        kinds.HYPER_JOB,
        HyperJob,
        short_names=("hj",),
        columns=(
            Column("STATUS", ".status.state.phase"),
            Column("JOBS", ".status.splitCount", "integer"),
            Column("REASON", ".status.state.reason"),
            _age("AGE"),
            Column("MESSAGE", ".status.state.message", wide_only=True),
        ),
    ),
    Definition(
        kinds.MEMBER_CLUSTER,
        MemberCluster,
        columns=(
            Column("READY", _condition("Ready", "status")),
            Column("REASON", _condition("Ready", "reason")),
            Column("NODES", ".status.nodes", "integer"),
            Column("JOBS", ".status.jobs", "integer"),
            Column("FREE-CPU", ".status.free.cpu"),
            _age("AGE"),
            Column("UNSCHEDULABLE", ".spec.unschedulable", "boolean", wide_only=True),
            Column("MESSAGE", _condition("Ready", "message"), wide_only=True),
        ),
    ),
)


def custom_resource_definitions() -> list[JsonObject]:
    return [definition.to_json() for definition in DEFINITIONS]
