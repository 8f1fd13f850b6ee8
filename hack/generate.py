"""Writes the files that follow from the code: `make generate`."""

from pathlib import Path

import yaml

from hack import chart_files
from hack.helm import CHART
from hack.reference.page import reference
from pumice.api.crd import custom_resource_definitions
from pumice.api.objects import JsonObject
from pumice_scheduler.engine.configuration import DEFAULT as DEFAULT_CONFIGURATION

ROOT = Path(__file__).resolve().parents[1]
CRDS = ROOT / "crds"
IN_CHART = CHART / "generated"


def crd_files() -> dict[str, str]:
    """The text that each file in crds/ should have, by file name."""
    return {
        f"{crd['metadata']['name']}.yaml": _document("shared/pumice/api", crd) for crd in custom_resource_definitions()
    }


def generated_files() -> dict[Path, str]:
    """The text that every generated file should have."""
    crds = crd_files()
    return {
        # The chart has copies: a link would break in a copy of its folder, and Helm reports one at every command.
        **{folder / name: text for folder in (CRDS, IN_CHART / "crds") for name, text in crds.items()},
        IN_CHART / "rights.yaml": _document("pumice.api.rights", chart_files.rights()),
        IN_CHART / "webhooks.yaml": _document("pumice_admission.registration", chart_files.webhooks()),
        IN_CHART / "marks.yaml": _document("the add-ons' constants", chart_files.marks()),
        IN_CHART / "defaults.yaml": _document("values.yaml", chart_files.default_values()),
        # It has no header, because it becomes a ConfigMap that operators are meant to edit.
        CHART / "config" / "volcano-scheduler.conf": DEFAULT_CONFIGURATION.decode().lstrip(),
        ROOT / "docs" / "reference.md": reference(),
    }


def stale_files(wanted: dict[Path, str]) -> list[Path]:
    """Those that are missing, differ, or are left over in a folder of generated files."""
    present = {path for folder in (CRDS, IN_CHART) for path in folder.rglob("*.yaml")}
    return sorted(
        path for path in {*present, *wanted} if not path.exists() or path.read_text("utf-8") != wanted.get(path)
    )


def _document(source: str, content: JsonObject) -> str:
    header = f"# Generated from {source} by `make generate`. Do not edit.\n"
    return header + yaml.safe_dump(content, sort_keys=False, width=120)


def main() -> None:
    wanted = generated_files()
    for path in stale_files(wanted):
        if path in wanted:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(wanted[path], encoding="utf-8")
        else:
            path.unlink()
        print("Wrote" if path in wanted else "Removed", path.relative_to(ROOT))


if __name__ == "__main__":
    main()
