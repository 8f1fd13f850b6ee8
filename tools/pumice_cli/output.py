"""What `-o json` and `-o yaml` print, and warnings beside it."""

import json

import click
import yaml

from pumice_cli.text import printable


def warn(text: str) -> None:
    click.echo(f"Warning: {printable(text)}", err=True)


def print_data(data: object, form: str) -> None:
    """Both forms spell out whatever a terminal would act on."""
    if form == "json":
        click.echo(json.dumps(data, indent=2))
    else:
        click.echo(yaml.dump(json.loads(json.dumps(data)), Dumper=yaml.CSafeDumper, sort_keys=False), nl=False)
