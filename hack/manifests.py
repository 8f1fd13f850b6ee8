"""Renders the chart into one file for plain `kubectl apply`: `make manifests`."""

import argparse
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

import yaml

from hack.helm import CHART, Helm, HelmError, find_helm
from pumice_sandbox.errors import SandboxError

RELEASE = "volcano"
REMOVABLE = "app.kubernetes.io/name=pumice"
"""Selects every object but the CRDs and the Namespace."""

_UNSET_IMAGE = "image-not-set.invalid/"
_HEADER = f"""\
# Pumice. To install or upgrade:   kubectl apply -f THIS-FILE
# To remove it and keep all jobs:  kubectl delete -f THIS-FILE -l {REMOVABLE}
# Without -l, that deletes the CRDs and the namespace too, and with them EVERY JOB AND QUEUE IN THE CLUSTER.
"""


def render_manifests(helm: Helm, namespace: str, image: str = "", helm_flags: Sequence[str] = ()) -> str:
    own_namespace = {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": namespace}}
    image_flags = [f"--set-literal=basic.image={image}"] if image else []
    objects = helm("template", RELEASE, CHART, f"--namespace={namespace}", *helm_flags, *image_flags)
    return _HEADER + yaml.safe_dump(own_namespace) + objects


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, epilog="Other flags go to `helm template`.", allow_abbrev=False
    )
    parser.add_argument("--image", default="")
    parser.add_argument("--namespace", "-n", required=True)
    parser.add_argument("--output", type=Path, required=True)
    options, helm_flags = parser.parse_known_args()
    try:
        with tempfile.TemporaryDirectory() as home:
            text = render_manifests(Helm(find_helm(), Path(home)), options.namespace, options.image, helm_flags)
        options.output.parent.mkdir(parents=True, exist_ok=True)
        options.output.write_text(text, encoding="utf-8")
    except (HelmError, SandboxError, OSError) as error:
        sys.exit(str(error))
    print(f"Wrote {options.output}")
    if _UNSET_IMAGE in text:
        print("Warning: it names no image, so its pods cannot start. Give IMAGE=REGISTRY/pumice:TAG.", file=sys.stderr)


if __name__ == "__main__":
    main()
