"""Makes a job from the flags of `vcctl job run` and `vsub`, and submits jobs."""

import shlex
from collections.abc import Sequence

import click

from pumice.api.kinds import JOB, VOLCANO_JOB
from pumice.api.objects import JsonObject
from pumice.api.quantity import Quantity, QuantityError, format_nanos, nanos
from pumice.kube.client import Client
from pumice_cli.errors import CommandError
from pumice_cli.vcctl.files import for_each, read_objects

_POD_LABEL = "job.volcano.sh"


def jobs_from_file(path: str, namespace: str, *, insist: bool) -> list[JsonObject]:
    if not any(suffix in path.lower() for suffix in (".yaml", ".yml")):
        raise CommandError("only support yaml file: the name must contain .yaml or .yml")
    return read_objects(path, (JOB, VOLCANO_JOB), namespace, insist=insist)


def job_from_flags(
    name: str,
    namespace: str,
    *,
    image: str,
    min_available: int,
    replicas: int,
    requests: str,
    limits: str,
    scheduler: str,
    command: str = "",
) -> JsonObject:
    container: JsonObject = {
        "name": name,
        "image": image,
        "imagePullPolicy": "IfNotPresent",
        "resources": {"requests": parse_resource_list(requests), "limits": parse_resource_list(limits)},
    }
    try:
        container |= {"command": shlex.split(command)} if command.strip() else {}
    except ValueError as error:
        raise CommandError(f"cannot split --command into words: {str(error).lower()}") from error
    template = {
        "metadata": {"name": name, "labels": {_POD_LABEL: name}},
        "spec": {"restartPolicy": "Never", "containers": [container]},
    }
    return {
        "apiVersion": JOB.api_version,
        "kind": JOB.kind,
        "metadata": {"name": name, "namespace": namespace or "default"},
        "spec": {
            "minAvailable": min_available,
            "schedulerName": scheduler,
            "tasks": [{"replicas": replicas, "template": template}],
        },
    }


def parse_resource_list(text: str) -> dict[str, str]:
    """Reads `cpu=1000m,memory=100Mi`."""
    resources = {}
    for entry in filter(str.strip, text.split(",")):
        name, equals, amount = (part.strip() for part in entry.partition("="))
        if not (name and equals):
            raise CommandError(f"invalid argument syntax {entry}, expected <resource>=<value>")
        try:
            resources[name] = canonical(amount)
        except QuantityError as error:
            raise CommandError(f"{name}: {error}") from error
    return resources


def canonical(quantity: Quantity) -> str:
    return format_nanos(nanos(quantity), binary=str(quantity).endswith("i"))


async def submit(client: Client, jobs: Sequence[JsonObject]) -> None:
    async def create(job: JsonObject) -> None:
        created = await client.create(JOB if job["kind"] == JOB.kind else VOLCANO_JOB, job)
        click.echo(f"run job {created['metadata']['name']} successfully")

    await for_each(jobs, create)
