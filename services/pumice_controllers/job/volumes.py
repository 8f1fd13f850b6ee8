"""A job's volumes: the claims to create, and how pods mount them.

Names are derived from the job's UID, so creating a claim again after a crash makes no second one.
"""

from hashlib import sha256

from pumice.api.objects import JsonObject
from pumice_controllers.job.views import JobView

_MAX_VOLUME_NAME_LENGTH = 63


def claim_names(job: JobView) -> list[str]:
    """The claim of each volume, in order. It is empty for a volume that neither names nor describes one."""
    return [
        volume.volume_claim_name
        or (f"{job.metadata.name}-pvc-{_suffix(job, str(position))}" if volume.volume_claim is not None else "")
        for position, volume in enumerate(job.spec.volumes)
    ]


def claim_manifest(job: JobView, name: str, spec: JsonObject) -> JsonObject:
    metadata = {"name": name, "namespace": job.metadata.namespace, "ownerReferences": [job.owner_reference()]}
    return {"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": metadata, "spec": spec}


def volumes_and_mounts(job: JobView) -> tuple[list[JsonObject], list[JsonObject]]:
    """One pod volume for each claim, and one mount for each path."""
    claims = claim_names(job)
    names = {claim: volume_name(job, _suffix(job, claim)) for claim in claims}
    volumes = [{"name": name, "persistentVolumeClaim": {"claimName": claim}} for claim, name in names.items()]
    mounts = [
        {"name": names[claim], "mountPath": volume.mount_path}
        for claim, volume in zip(claims, job.spec.volumes, strict=True)
    ]
    return volumes, mounts


def volume_name(job: JobView, suffix: str) -> str:
    """`<job>-<suffix>` as a DNS label, which a job's name need not be."""
    return f"{job.metadata.name.replace('.', '-')[: _MAX_VOLUME_NAME_LENGTH - len(suffix) - 1]}-{suffix}"


def _suffix(job: JobView, salt: str) -> str:
    return sha256(f"{job.uid}/{salt}".encode()).hexdigest()[:12]
