"""What `-o json` and `-o yaml` print."""

import json

import click
import yaml


def print_data(data: object, form: str) -> None:
    """Both forms spell out whatever a terminal would act on."""
    if form == "json":
        click.echo(json.dumps(data, indent=2))
    else:
        click.echo(yaml.dump(json.loads(json.dumps(data)), Dumper=yaml.CSafeDumper, sort_keys=False), nl=False)
