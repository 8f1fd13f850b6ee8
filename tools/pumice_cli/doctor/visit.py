"""Gathers, judges and reports."""

import asyncio
from collections.abc import Sequence

import click

from pumice_cli.commands.cluster_options import ClusterOptions
from pumice_cli.connection import connect
from pumice_cli.doctor import report
from pumice_cli.doctor.diagnosis import diagnose
from pumice_cli.doctor.findings import Finding
from pumice_cli.doctor.gathering.reader import Reader
from pumice_cli.doctor.gathering.survey import survey
from pumice_cli.terminal import log_errors_only, make_console


async def examine(
    options: ClusterOptions, namespace: str | None = None, urls: Sequence[str] = ()
) -> tuple[str, str, list[Finding]]:
    """The API server's address, the namespace that was examined, and what was found."""
    async with connect(options) as (cluster, client):
        facts = await survey(Reader(client, cluster.server, options.request_timeout), namespace, urls)
    return cluster.server, facts.namespace, diagnose(facts, options)


def run_doctor(options: ClusterOptions, namespace: str | None, urls: Sequence[str], *, as_json: bool) -> int:
    """Returns the exit code."""
    log_errors_only()
    server, namespace, findings = asyncio.run(examine(options, namespace, urls))
    if as_json:
        click.echo(report.as_json(server, namespace, findings))
    else:
        # The terminal wraps long lines, so that a command is copied in one piece.
        make_console().print(report.as_text(server, namespace, findings), soft_wrap=True)
    return 0 if report.is_healthy(findings) else 1
