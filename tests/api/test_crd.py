import hashlib
import re

import orjson
import pytest

from hack.generate import CRDS, crd_files
from pumice.api.crd import custom_resource_definitions
from pumice.api.crd_revision import REVISION
from pumice.api.kinds import CUSTOM_KINDS

ALL = {crd["metadata"]["name"]: crd for crd in custom_resource_definitions()}
ANNOTATION_LIMIT = 256 * 1024
VOLCANO_FIELDS = CRDS.parents[1] / "shared" / "upstream" / "volcano-fields.json"


def fields(schema, path=""):
    for name, child in schema.get("properties", {}).items():
        yield f"{path}.{name}", child
        yield from fields(child, f"{path}.{name}")
    for keyword, step in (("items", "[]"), ("additionalProperties", "{}")):
        if keyword in schema:
            yield path + step, schema[keyword]
            yield from fields(schema[keyword], path + step)


def fields_of(name):
    return dict(fields(ALL[name]["spec"]["versions"][0]["schema"]["openAPIV3Schema"]))


def test_the_files_are_current():
    on_disk = {path.name: path.read_text(encoding="utf-8") for path in CRDS.iterdir()}
    assert on_disk == crd_files(), "crds/ is stale: run `make generate`"


def without_prose(value):
    if isinstance(value, dict):
        return {k: without_prose(v) for k, v in value.items() if not (k == "description" and isinstance(v, str))}
    return [without_prose(each) for each in value] if isinstance(value, list) else value


def test_a_change_to_the_crds_raises_their_revision():
    specs = orjson.dumps(without_prose({name: crd["spec"] for name, crd in ALL.items()}), option=orjson.OPT_SORT_KEYS)
    assert (REVISION, hashlib.sha256(specs).hexdigest()[:12]) == (3, "90fc6283b967"), "raise REVISION; update both"


def test_every_kind_has_a_crd():
    assert ALL.keys() == {kind.resource for kind in CUSTOM_KINDS}


@pytest.mark.parametrize("name", ALL)
def test_every_field_is_described(name):
    bare = [path for path, field in fields_of(name).items() if "description" not in field and path[-1] not in "]}"]
    assert bare == [".metadata"]


@pytest.mark.parametrize("name", ALL)
def test_a_crd_fits_the_annotation_of_a_client_side_apply(name):
    assert len(orjson.dumps(ALL[name])) < ANNOTATION_LIMIT


@pytest.mark.parametrize("name", ALL)
def test_printer_columns_show_fields_that_exist(name):
    columns = ALL[name]["spec"]["versions"][0].get("additionalPrinterColumns", ())
    paths = {re.sub(r"\[.*\]", "[]", column["jsonPath"]) for column in columns}
    known = {*fields_of(name), ".metadata.creationTimestamp"}
    assert [path for path in paths if path not in known and path.rpartition(".")[0] + "{}" not in known] == []


@pytest.mark.skipif(not VOLCANO_FIELDS.exists(), reason="the index of Volcano's fields is not at hand")
def test_every_field_of_volcanos_is_there_with_its_type_and_default():
    for name, volcano in orjson.loads(VOLCANO_FIELDS.read_bytes()).items():
        ours = {
            path: (field.get("type", "int-or-string"), field.get("default")) for path, field in fields_of(name).items()
        }
        theirs = {path: (field["type"], field.get("default")) for path, field in volcano["fields"].items() if path}
        assert {path: ours.get(path) for path in theirs} == theirs
