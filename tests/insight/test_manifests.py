import contextlib
import io
import json

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from pumice.api.documents import parse_documents
from pumice_insight.manifests import (
    MAX_FILE_BYTES,
    Manifest,
    ManifestError,
    in_apply_order,
    parse_manifests,
    read_manifests,
)
from pumice_sandbox.builders import job, pod, pod_group, queue, task

OBJECTS = [queue("é😀", 2, labels={"tier": "1.10"}), job("j", task("w", 2))]
YAML = yaml.safe_dump_all(OBJECTS, allow_unicode=True)
HEAD = "apiVersion: v1\nkind: Pod\nmetadata: {name: p}\n"


def bodies(content):
    return [each.body for each in parse_manifests("f.yaml", content.encode() if isinstance(content, str) else content)]


SAME = {
    "plain": YAML,
    "CRLF": YAML.replace("\n", "\r\n"),
    "a byte order mark": "\ufeff" + YAML,
    "files with byte order marks, joined": "\ufeff" + YAML.replace("---\n", "---\n\ufeff"),
    "UTF-16": YAML.encode("utf-16"),
    "empty documents and comments": f"---\n# nothing\n---\n{YAML}---\n...\n",
    "a number for a string": YAML.replace("'1.10'", "1.10"),
    "a JSON array": json.dumps(OBJECTS),
    "JSON indented with tabs": json.dumps(OBJECTS, indent="\t"),
    "JSON with a number for a string": json.dumps(OBJECTS).replace('"1.10"', "1.10"),
    "JSON objects one after another": "\n".join(map(json.dumps, OBJECTS)),
    "JSON objects between ---": "\n---\n".join(json.dumps(each, ensure_ascii=False) for each in OBJECTS),
    "a List": yaml.safe_dump({"apiVersion": "v1", "kind": "List", "items": OBJECTS}),
}


@pytest.mark.parametrize("content", SAME.values(), ids=list(SAME))
def test_every_way_of_saving_reads_the_same(content):
    assert bodies(content) == OBJECTS


VALUES = {
    "a date stays as written": ("{at: 2026-01-02T03:04:05Z}", {"at": "2026-01-02T03:04:05Z"}),
    "a time is no number": ("{at: 12:30}", {"at": "12:30"}),
    "keys are strings": ("{8080: a, on: b}", {"8080": "a", "on": "b"}),
    "arguments are strings": ("{command: [sleep, 010, yes, =]}", {"command": ["sleep", "010", "yes", "="]}),
    "so are variables": ("{env: [{name: A, value: 1}]}", {"env": [{"name": "A", "value": "1"}]}),
    "other values are not": ("{value: 1000, mode: 0644, a: true}", {"value": 1000, "mode": 420, "a": True}),
    "what JSON cannot carry is text": (f"[.inf, {2**64}]", [".inf", str(2**64)]),
    "a merge can be overridden": (
        "[&a {x: 1, y: 1}, {y: 2, <<: *a}]",
        [{"x": 1, "y": 1}, {"x": 1, "y": 2}],
    ),
}


@pytest.mark.parametrize(("text", "want"), VALUES.values(), ids=list(VALUES))
def test_values(text, want):
    assert bodies(f"{HEAD}spec: {text}")[0]["spec"] == want


def bomb(first, form):
    levels = [f"a{n}: &a{n} " + form.format(", ".join([f"*a{n - 1}"] * 9)) for n in range(1, 30)]
    return "\n".join([f"a0: &a0 {first}", *levels])


REFUSED = {
    "too large": (b" " * (MAX_FILE_BYTES + 1), "larger than the limit of 8 MiB"),
    "an alias bomb": (bomb("[x]", "[{}]"), r"line \d+: aliases expand"),
    "a merge bomb": (bomb("{x: 1}", "{{<<: [{}]}}"), "aliases expand"),
    "one long string, many times": (f"a: &a {'x' * 2**20}\nb: [{'*a, ' * 100}]", "aliases expand"),
    "an alias inside itself": ("a: &a [*a]", "part of itself"),
    "deep YAML": ("a: " + "[\n" * 10**6, "nested more than 100"),
    "deep JSON": ("[" * 10**6, "nested more than 100"),
    "depth built from aliases": (
        "a0: &a0 []\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}]\n" for n in range(1200)),
        "nested more than 100",
    ),
    "a missing ---": (HEAD + HEAD, "line 4: the key 'apiVersion' appears twice .*---"),
    "a key twice in JSON": ('{"a": 1, "a": 2}', "'a' appears twice"),
    "a tab": ("metadata:\n\tname: a", "line 2.*tabs"),
    "a no-break space": ("kind:\N{NO-BREAK SPACE}Pod\nspec: {}", "line 2.*no-break space"),
    "a Markdown fence": (f"```yaml\n{HEAD}```", "line 1.*Markdown"),
    "half a character": ('{"a": "\\ud800"}', "surrogate"),
    "broken YAML": ("a: [1\nb: 2", "line 2"),
    "a Helm template": ("name: {{ .Values.name }}", "line 1: .*template"),
    "a Python tag": ("a: !!python/name:os.getcwd", "line 1.*tag"),
    "another encoding": (f"{HEAD}# café".encode("latin-1"), "line 4: not UTF-8"),
    "a binary file": (b"\x00\x01", "not text"),
    "prose": ("404 not found", "object 1 is not a mapping"),
    "no kind or name": (f"{HEAD}---\napiVersion: v1", "object 2 has no kind and no metadata.name"),
}


@pytest.mark.parametrize(("content", "cause"), REFUSED.values(), ids=list(REFUSED))
def test_a_refusal_names_the_file_and_the_cause(content, cause):
    with pytest.raises(ManifestError, match=rf"^f\.yaml: .*{cause}"):
        bodies(content)


FRAGMENTS = [
    *"[]{}:,-?\n \t\"'#|>",
    "&a ",
    "*a",
    "<<: ",
    "!!int ",
    "!!map ",
    "!!seq ",
    "!!float ",
    "0x",
    "1",
    "a: ",
    "---\n",
]


@given(st.lists(st.sampled_from(FRAGMENTS), max_size=12))
def test_any_text_is_read_or_refused(fragments):
    with contextlib.suppress(ManifestError):
        assert all(body["kind"] for body in bodies(f"{HEAD}spec: {''.join(fragments)}"))


JSON = st.recursive(
    st.none() | st.booleans() | st.integers(-(2**62), 2**62) | st.text(),
    lambda inner: st.lists(inner) | st.dictionaries(st.sampled_from(["a", "b", "1", "no"]), inner),
    max_leaves=10,
)


@given(JSON)
def test_values_survive_both_formats(value):
    assert parse_documents(json.dumps(value)) == parse_documents(yaml.safe_dump(value)) == [value]


def test_folders_and_standard_input_are_read(tmp_path, monkeypatch):
    for name in ("b.YML", "a.json", "notes.txt", "._a.json"):
        (tmp_path / name).write_text(json.dumps(queue(name)))
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(HEAD.encode())))
    assert [each.name for each in read_manifests([str(tmp_path), "-"])] == ["a.json", "b.YML", "p"]


def test_a_missing_or_empty_file_is_refused(tmp_path):
    path = tmp_path / "job.yaml"
    with pytest.raises(ManifestError, match=r"job\.yaml: No such file"):
        read_manifests([str(path)])
    path.write_text("# to be written\n")
    with pytest.raises(ManifestError, match=r"job\.yaml: holds no manifest"):
        read_manifests([str(path)])


ORDERS = {
    "queues and groups precede what names them": (
        [job("j"), pod("p"), pod_group("g", 1), queue("q")],
        ["q", "g", "j", "p"],
    ),
    "parents precede children": (
        [queue("c", parent="b"), queue("a", parent="root"), queue("d", parent="c"), queue("b", parent="a")],
        ["a", "b", "c", "d"],
    ),
    "a cycle is left for the cluster to refuse": ([queue("a", parent="b"), queue("b", parent="a")], ["b", "a"]),
}


@pytest.mark.parametrize(("objects", "want"), ORDERS.values(), ids=list(ORDERS))
def test_apply_order(objects, want):
    assert [each.name for each in in_apply_order(Manifest("f", body) for body in objects)] == want
