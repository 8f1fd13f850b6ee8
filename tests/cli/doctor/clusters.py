"""Builds the facts of a healthy installation, and variations of them."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta

from pumice import __version__
from pumice.api import kinds
from pumice.api.crd import custom_resource_definitions
from pumice.api.crd_revision import REVISION
from pumice.api.objects import Key, format_time
from pumice_admission.certificates import certificates_in, issue_serving, make_authority
from pumice_admission.registration import USUAL_PATHS, ServiceReference, webhook_configurations
from pumice_cli.doctor.facts import (
    Backend,
    ConfigurationFile,
    DryRun,
    Facts,
    Leadership,
    Lease,
    Readyz,
    Replica,
    Service,
    ServingCertificate,
)
from pumice_cli.doctor.webhooks import our_webhooks
from pumice_cli.doctor.workloads import ADMISSION, AGENT, COMPONENTS, RIGHTS_OF, MountedFile, Workload

NAMESPACE = "volcano-system"
NOW = datetime(2030, 1, 1, tzinfo=UTC)
DAY = timedelta(days=1)
WEBHOOK_SERVICE = Key(NAMESPACE, "volcano-admission-service")
HOST = "volcano-admission-service.volcano-system.svc"
AUTHORITY = make_authority("ours", now=NOW - 1000 * DAY)
REFUSAL = 'admission webhook "validatejob.volcano.sh" denied the request: no'
FAILED_CALL = 'failed calling webhook "mutatejob.volcano.sh": connection refused'


def workload(program, *args, name=None, namespace=NAMESPACE, replicas=2, volumes=(), status=None, **container):
    name = name or program.replace("pumice", "volcano")
    spec = {
        "serviceAccountName": name,
        "containers": [{"command": [program], "args": list(args), **container}],
        "volumes": volumes,
    }
    metadata = {"name": name, "namespace": namespace, "annotations": {"meta.helm.sh/release-name": "volcano"}}
    template = {"metadata": {}, "spec": spec}
    raw = {"metadata": metadata, "spec": {"replicas": replicas, "template": template}, "status": status or {}}
    return Workload.recognise(raw)


def pod(name, *, ready=True, node="n0", conditions=(), age=DAY, **container_status):
    conditions = [{"type": "Ready", "status": str(ready)}, *conditions]
    statuses = [{"name": "main", "image": "pumice:9", **container_status}]
    return {
        "metadata": {"name": name, "namespace": NAMESPACE, "creationTimestamp": format_time((NOW - age).timestamp())},
        "spec": {"nodeName": node},
        "status": {"phase": "Running", "conditions": conditions, "containerStatuses": statuses},
    }


def readyz(component, name, *, leading=False, faults=(), election=True, **fields):
    lease = f"{NAMESPACE}/{RIGHTS_OF[component].own_name}" if election and component not in (ADMISSION, AGENT) else ""
    usual = {
        "program": f"pumice-{component}",
        "version": __version__,
        "ready": not any(fault.get("blocking") for fault in faults),
        "crd_revision": REVISION,
        "leadership": Leadership(leading=leading, lease=lease, identity=f"{name}_1"),
    }
    return Readyz(faults=faults, **usual | fields)


def replicas(component, *, leaders=(0,), report=None, pods=None, **said):
    """Two. `report` stands for both /readyz, and `pods` has arguments for both pods."""
    names = f"{component}-0", f"{component}-1"
    return [
        Replica(name, report or readyz(component, name, leading=index in leaders, **said), pod(name, **pods or {}))
        for index, name in enumerate(names)
    ]


def service(component, *args, **fields):
    usual = {
        "workload": workload(f"pumice-{component}", *args),
        "replicas": replicas(component),
        "lease": Lease(f"{component}-0_1", renewed=True),
    }
    return Service(component, **usual | fields)


def rival(program, *args, configuration=None, **fields):
    found = workload(program, *args, **{"namespace": "other"} | fields)
    return Service(found.component, found, configuration=configuration)


def file(content):
    return ConfigurationFile(MountedFile(Key(NAMESPACE, "settings"), "a.conf"), content)


def webhooks(paths=USUAL_PATHS, *, bundle=AUTHORITY.certificate, target=WEBHOOK_SERVICE, **overrides):
    configurations = webhook_configurations(ServiceReference(*target), bundle, paths)
    found = our_webhooks(kinds.VALIDATING_WEBHOOKS, configurations)
    return [replace(webhook, raw=webhook.raw | overrides) for webhook in found]


def certificates(host=HOST, *, authority=AUTHORITY, age=DAY):
    return [
        ServingCertificate("of pod a", certificates_in(issue_serving(authority, [host], now=NOW - age).certificate))
    ]


def crds(release="volcano", **changes):
    """`changes` maps a plural to what stands in its place, or to a function that edits it."""
    established = {"status": {"conditions": [{"type": "Established", "status": "True"}]}}
    found = {crd["metadata"]["name"]: crd | established for crd in custom_resource_definitions()}
    for name, crd in found.items():
        crd["metadata"]["annotations"]["meta.helm.sh/release-name"] = release
        change = changes.get(name.partition(".")[0], crd)
        if callable(change):
            change(crd)
        else:
            found[name] = change
    return found


def facts(*services, **fields):
    """Healthy, but for these services and fields."""
    given = {each.component for each in services}
    usual = {
        "services": [*services, *(service(name) for name in COMPONENTS if name not in given)],
        "crds": _CRDS,
        "webhooks": webhooks(),
        "backends": {WEBHOOK_SERVICE: Backend([443], 2)},
        "certificates": certificates(),
        "dry_runs": [DryRun("/jobs/validate", REFUSAL)],
        "default_queues": {"default": {"metadata": {"uid": "1"}}},
    }
    return Facts(NAMESPACE, NOW, **usual | fields)


_CRDS = crds()
