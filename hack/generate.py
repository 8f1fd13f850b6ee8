#!/usr/bin/env python3
"""Write crds/ from the models in pumice.api."""

from pathlib import Path

import yaml

from pumice.api.crd import custom_resource_definitions

CRDS = Path(__file__).resolve().parents[1] / "crds"
HEADER = "# Generated from shared/pumice/api by `make generate`. Do not edit.\n"


def crd_files() -> dict[str, str]:
    """The text that each file in crds/ should have, by file name."""
    return {
        f"{crd['metadata']['name']}.yaml": HEADER + yaml.safe_dump(crd, sort_keys=False, width=120)
        for crd in custom_resource_definitions()
    }


def main() -> None:
    files = crd_files()
    CRDS.mkdir(exist_ok=True)
    for path in CRDS.glob("*.yaml"):
        if path.name not in files:
            path.unlink()
    for name, text in files.items():
        (CRDS / name).write_text(text, encoding="utf-8")
    print(f"Wrote {len(files)} CRDs to {CRDS}")


if __name__ == "__main__":
    main()
