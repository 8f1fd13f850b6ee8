"""The entry point of `pumice`. It loads nothing beyond the standard library until it can report what is missing."""

import sys

# The extra that installs each package which the services themselves do not need.
_EXTRAS = {"click": "cli", "jinja2": "cli", "rich": "cli", "rattler": "sandbox"}


def main() -> None:
    try:
        from pumice_cli.commands import pumice

        pumice()
    except ModuleNotFoundError as error:
        extra = _EXTRAS.get((error.name or "").partition(".")[0])
        if extra is None:
            raise
        sys.exit(
            f"Error: this command needs Pumice's [{extra}] extra, which is not installed. "
            f"In a checkout, run: pip install '.[{extra}]'"
        )
