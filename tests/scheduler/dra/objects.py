"""Manifests for dynamic resource allocation, valid for a real API server too."""

from pumice.api import kinds
from pumice_sandbox.builders import manifest

DRIVER = "gpu.example.com"
MODEL = f'device.attributes["{DRIVER}"].model'


def selectors(*expressions):
    return [{"cel": {"expression": each}} for each in expressions]


def device_class(name="gpu", *expressions, **spec):
    spec = {"selectors": selectors(*(expressions or [f'device.driver == "{DRIVER}"'])), **spec}
    return manifest(kinds.DEVICE_CLASS, name, spec=spec)


def device(name, fields=None, memory="80Gi", **attributes):
    types = {bool: "bool", int: "int", str: "string"}
    typed = {key: each if isinstance(each, dict) else {types[type(each)]: each} for key, each in attributes.items()}
    return {"name": name, "attributes": typed, "capacity": {"memory": {"value": memory}}, **(fields or {})}


def resource_slice(node, devices, *, name=None, pool=None, generation=1, slices=1, driver=DRIVER, **spec):
    """`devices` may be a count. With `node` None, `spec` says who reaches them."""
    if isinstance(devices, int):
        devices = [device(f"gpu-{index}") for index in range(devices)]
    pool = {"name": pool or node or "fabric", "generation": generation, "resourceSliceCount": slices}
    spec = {"driver": driver, "pool": pool, "devices": devices, **({"nodeName": node} if node else {}), **spec}
    return manifest(kinds.RESOURCE_SLICE, name or pool["name"], spec=spec)


def ask(count=1, *expressions, of="gpu", **fields):
    amount = {"allocationMode": "All"} if count == "All" else {"count": count}
    return {"deviceClassName": of, **amount, "selectors": selectors(*expressions), **fields}


def devices(*asks, **sections):
    """Requests r0, r1 ... A list is a firstAvailable of a0, a1 ..."""
    requests = [
        {"name": f"r{index}", "exactly": each}
        if isinstance(each, dict)
        else {"name": f"r{index}", "firstAvailable": [{"name": f"a{n}", **one} for n, one in enumerate(each)]}
        for index, each in enumerate(asks or [ask()])
    ]
    return {"devices": {"requests": requests, **sections}}


def claim(name, *asks, **sections):
    return manifest(kinds.RESOURCE_CLAIM, name, namespace="default", spec=devices(*asks, **sections))


def template(name, *asks, **sections):
    return manifest(kinds.RESOURCE_CLAIM_TEMPLATE, name, namespace="default", spec={"spec": devices(*asks, **sections)})


def uses(*templates, claims=()):
    """Fields for a pod."""
    entries = [("resourceClaimTemplateName", each) for each in templates]
    entries += [("resourceClaimName", each) for each in claims]
    return {"resourceClaims": [{"name": f"c{index}", field: name} for index, (field, name) in enumerate(entries)]}


def opaque(text, **fields):
    return {"opaque": {"driver": DRIVER, "parameters": {"setting": text}}, **fields}


def devices_of(raw_claim):
    results = ((raw_claim.get("status") or {}).get("allocation") or {}).get("devices", {}).get("results", [])
    return [f"{each['pool']}/{each['device']}" for each in results]
