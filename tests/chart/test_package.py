"""The chart as a whole: it is current, passes Helm's checks, and fits where Helm and kubectl store it."""

import base64
import gzip
import json

import pytest
import yaml

from hack.generate import ROOT, generated_files, stale_files
from hack.helm import CHART
from pumice import __version__
from tests.chart.rendering import VOLCANO_VALUES

SECRET_LIMIT = 2**20
ANNOTATIONS_LIMIT = 256 * 1024


@pytest.fixture(scope="module")
def generated():
    return generated_files()


def test_the_generated_files_are_current(generated):
    stale = [str(path.relative_to(ROOT)) for path in stale_files(generated)]
    assert stale == [], "run `make generate`"


def test_a_changed_a_missing_and_a_left_over_file_are_stale(generated):
    wanted = dict(generated)
    changed, left_over, missing = *list(wanted)[:2], CHART / "generated" / "new.yaml"
    del wanted[left_over]
    assert {changed, left_over, missing} <= set(stale_files(wanted | {changed: "", missing: ""}))


def test_the_chart_has_the_version_of_the_code():
    chart = yaml.safe_load((CHART / "Chart.yaml").read_bytes())
    assert (chart["version"], chart["appVersion"]) == (__version__, __version__)


def test_lint_finds_nothing(helm):
    for flags in ((), (f"--values={VOLCANO_VALUES}", "--set=certificates.certManager.enabled=true")):
        assert "0 chart(s) failed" in helm("lint", "--strict", CHART, *flags)


def test_the_packaged_chart_renders_what_the_folder_does(helm, tmp_path):
    helm("package", CHART, f"--destination={tmp_path}")
    assert helm("template", tmp_path / f"pumice-{__version__}.tgz") == helm("template", CHART)


def test_a_release_fits_its_secret_and_each_object_its_last_applied_annotation(default):
    files = [base64.b64encode(path.read_bytes()) for path in CHART.rglob("*") if path.is_file()]
    release = base64.b64encode(gzip.compress(b"".join(files) + yaml.safe_dump_all(default.objects).encode()))

    assert len(release) < SECRET_LIMIT / 2
    assert max(len(json.dumps(each)) for each in default.objects) < ANNOTATIONS_LIMIT / 2
