"""Gives a cluster's CRDs the schemas of Volcano's, from the index of their fields."""

import re
from pathlib import Path

import orjson

from pumice.api.kinds import CUSTOM_RESOURCE_DEFINITION, HYPER_JOB, MEMBER_CLUSTER, VOLCANO_JOB

FIELDS = Path(__file__).parents[3] / "shared" / "upstream" / "volcano-fields.json"
NOT_VOLCANOS = {kind.resource for kind in (VOLCANO_JOB, HYPER_JOB, MEMBER_CLUSTER)}
# The index does not go into Kubernetes' own types.
_EMBEDDED = (".template", ".volumeClaim", ".jobTemplate.metadata")


async def install_volcano_schemas(cluster):
    for name in NOT_VOLCANOS:
        await cluster.delete(CUSTOM_RESOURCE_DEFINITION, name)
    for name, index in orjson.loads(FIELDS.read_bytes()).items():
        (version,) = (await cluster.get(CUSTOM_RESOURCE_DEFINITION, name))["spec"]["versions"]
        version["schema"] = {"openAPIV3Schema": _schema(index["fields"])}
        patch = {"metadata": {"annotations": None}, "spec": {"versions": [version]}}
        await cluster.patch(CUSTOM_RESOURCE_DEFINITION, name, patch)


def _schema(fields):
    """A field's path is that of its parent, and then `.name`, `[]` for an item or `{}` for a map's value."""
    root = {}
    for path, field in fields.items():
        node = root
        for step in re.findall(r"\.\w+|\[\]|\{\}", path):
            keyword = {"[]": "items", "{}": "additionalProperties"}.get(step)
            node = (
                node.setdefault(keyword, {}) if keyword else node.setdefault("properties", {}).setdefault(step[1:], {})
            )
        node |= {"x-kubernetes-int-or-string": True} if field["type"] == "int-or-string" else field
        if path.endswith(_EMBEDDED):
            node["x-kubernetes-preserve-unknown-fields"] = True
    return root
