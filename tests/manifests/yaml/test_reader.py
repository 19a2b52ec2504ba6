import json

import pytest

from kubectl_lws import api
from kubectl_lws.errors import InputError
from tests.manifests.support import HEAD, RUNS, mutants, read
from tests.support import ROOT, SHARED, needs_shared


@needs_shared
def test_the_recorded_documents():
    harmless = {"flow ?": {"v": ["a?b"]}, "slash escape": {"v": "a/b"}}
    for case in json.loads((SHARED / "yaml-dialect/documents.json").read_text()):
        try:
            result = read(bytes.fromhex(case["hex"]) if "hex" in case else case["yaml"])
        except InputError:
            assert case.get("error"), case
            continue
        wanted = case["spec"] if "spec" in case else harmless[case["case"]]
        assert [obj["spec"] for obj in result.objects] == (
            wanted if isinstance(wanted, list) else [wanted]
        ), case
        assert bool(result.warnings) == (
            case["case"] in ("dup", "dup map", "latin1", "key then merge", "... only")
        ), case


def test_the_way_a_file_was_saved_changes_nothing():
    clean = (ROOT / "examples/multi-host.yaml").read_text()
    anchored = clean.replace("memory: 512Gi", "memory: &memory 512Gi", 1).replace(
        "memory: 512Gi", "memory: *memory"
    )
    variants = [
        *(clean.encode(encoding) for encoding in ("utf-8-sig", "utf-16")),
        b"\xfe\xff" + clean.encode("utf-16-be"),
        *(clean.replace("\n", ending).encode() for ending in ("\r\n", "\r", "\x85")),
        f"---\n# nothing\n---\n\n--- # here\n{clean}---\n...\n".encode(),
        anchored.encode(),
        json.dumps(read(clean).objects[0], indent="\t").encode(),
        json.dumps({"apiVersion": "v1", "kind": "List", "items": read(clean).objects}).encode(),
    ]
    assert {api.to_yaml(api.render(variant)) for variant in variants} == {api.to_yaml(api.render(clean))}


def test_json_values_may_follow_each_other():
    one = json.dumps({"apiVersion": "v1", "kind": "A", "data": "\ud83d \U0001f600"})
    assert [obj["data"] for obj in read(f"{one}\n{one}").objects] == ["\ufffd \U0001f600"] * 2


@pytest.mark.parametrize(
    ("content", "warning"),
    [
        (f"{HEAD}---\n{HEAD}a: 1\na: 2\n", "in.yaml:11:1: warning: duplicate key a"),
        ('{"apiVersion": "v1", "kind": "A",\n "a": 1, "a": 2}', "in.yaml:2:10: warning: duplicate key a"),
        (HEAD.encode() + b"a: caf\xe9\n", "in.yaml:5:7: warning: a byte cannot be decoded"),
        (f"{HEAD}...\n{HEAD}", "in.yaml:6:1: warning: kubectl ignores the text from here on"),
    ],
)
def test_nothing_is_lost_in_silence(content, warning):
    assert read(content).warnings[0].startswith(warning)


@pytest.mark.parametrize(
    ("content", "error"),
    [
        (f"{HEAD}---\n{HEAD}spec:\n\ta: 1\n", "in.yaml:11:1: error: not valid YAML.*spaces, not tabs"),
        (f"{HEAD}a: *b\n", r"in.yaml:5:4: error: the alias \*b"),
        (f"{HEAD}a: \x1b[31m\n", "in.yaml:5:4: error: the text holds a control character"),
        (f"{HEAD}  labels:\n    a: 1\n", r"in.yaml:6:5: error: metadata.labels.a: expected a string"),
        ("- a\n", "in.yaml:1:1: error: the document is not a mapping"),
        (
            "apiVersion: v1\nkind: List\nitems:\n- kind: A\n",
            "in.yaml:4:3: error: the document has no apiVersion",
        ),
        (f"{HEAD}a: {{{{ .Values.a }}}}\n", "a template must be rendered first"),
    ],
)
def test_faults_name_their_place(content, error):
    with pytest.raises(InputError, match=error):
        read(content)


def test_no_mutation_of_a_set_ends_in_a_traceback():
    outcomes = set()
    for mutant in mutants((ROOT / "examples/multi-host.yaml").read_text(), RUNS // 5):
        outcomes.add(any(problem.severity == "error" for problem in api.validate(mutant)))
    assert outcomes == {True, False}
