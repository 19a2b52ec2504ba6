import json
import os
import random

import pytest

from kubectl_lws import api
from kubectl_lws.errors import InputError
from kubectl_lws.manifests.findings import Findings
from kubectl_lws.manifests.limits import Allowance
from kubectl_lws.manifests.yaml import block, events, full
from kubectl_lws.manifests.yaml.reader import Reader
from tests.support import ROOT, SHARED, needs_shared

HEAD = "apiVersion: v1\nkind: Probe\nmetadata:\n  name: p\n"
RUNS = int(os.environ.get("FUZZ_RUNS", 3000))


def read(content):
    reader = Reader(Findings())
    documents = reader.read(content if isinstance(content, bytes) else content.encode(), "in.yaml")
    return [document.data for document in documents], [str(problem) for problem in reader.findings.settle()]


def spec(body):
    return read(f"{HEAD}spec:\n{body}")[0][0]["spec"]


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        *(
            ("0755", 493),
            ("on", True),
            ("N", False),
            ("nO", "nO"),
            ("~", None),
            ("0x10", 16),
            ("1_024", 1024),
        ),
        *(("2e2", 200), ("2.50", 2.5), ("9e999", "9e999"), ("2027-03-04", "2027-03-04"), ("4:20", "4:20")),
        *(
            ("[--host=0.0.0.0:80,\tb]", ["--host=0.0.0.0:80", "b"]),
            ("{a:1}", {"a:1": None}),
            ("!!str 5", "5"),
        ),
    ],
)
def test_values_mean_what_they_mean_to_kubectl(written, meant):
    value = spec(f"  v: {written}\n")["v"]
    assert (value, type(value)) == (meant, type(meant))


@needs_shared
def test_the_recorded_scalars():
    for case in json.loads((SHARED / "yaml-dialect/scalars.json").read_text()):
        if case.get("error"):
            with pytest.raises(InputError):
                spec(f"  v: {case['yaml']}\n")
            continue
        value, wanted = spec(f"  v: {case['yaml']}\n")["v"], case["json"]
        # Go prints a large float without an exponent, so the record holds it as a whole number.
        wanted = float(wanted) if type(wanted) is int and not -(2**63) <= wanted < 2**63 else wanted
        assert value == wanted, case
        assert isinstance(value, bool | str) == isinstance(wanted, bool | str), case


@needs_shared
def test_the_recorded_documents():
    harmless = {"flow ?": {"v": ["a?b"]}, "slash escape": {"v": "a/b"}}
    for case in json.loads((SHARED / "yaml-dialect/documents.json").read_text()):
        try:
            objects, warnings = read(bytes.fromhex(case["hex"]) if "hex" in case else case["yaml"])
        except InputError:
            assert case.get("error"), case
            continue
        wanted = case["spec"] if "spec" in case else harmless[case["case"]]
        assert [obj["spec"] for obj in objects] == (wanted if isinstance(wanted, list) else [wanted]), case
        assert bool(warnings) == (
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
        json.dumps(read(clean)[0][0], indent="\t").encode(),
        json.dumps({"apiVersion": "v1", "kind": "List", "items": read(clean)[0]}).encode(),
    ]
    assert {api.to_yaml(api.render(variant)) for variant in variants} == {api.to_yaml(api.render(clean))}


def test_json_values_may_follow_each_other():
    one = json.dumps({"apiVersion": "v1", "kind": "A", "data": "\ud83d \U0001f600"})
    assert [obj["data"] for obj in read(f"{one}\n{one}")[0]] == ["\ufffd \U0001f600"] * 2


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
    assert read(content)[1][0].startswith(warning)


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


def test_the_pure_parser_serves_where_the_compiled_one_is_missing(monkeypatch):
    def missing(text):
        raise ImportError

    body = "  a: &a {b: 0644, c: 'on'}\n  d: *a\n  e: >-\n    f\n    g\n"
    compiled = spec(body)
    monkeypatch.setattr(events, "_c_events", missing)
    assert spec(body) == compiled == {"a": {"b": 420, "c": "on"}, "d": {"b": 420, "c": "on"}, "e": "f g"}


PIECES = [
    *(
        "\n",
        "\n  ",
        "\n    ",
        "\n- ",
        "\n  - ",
        " ",
        "  ",
        ": ",
        ":",
        "- ",
        "-",
        " #",
        "#",
        "|",
        "|-",
        ">",
        "?",
        ",",
    ),
    *(
        "'",
        '"',
        "\\",
        "[",
        "]",
        "{",
        "}",
        "[]",
        "{}",
        "&a ",
        "*a",
        "<<: ",
        "!!int ",
        "!",
        "%",
        "---",
        "...",
        "\t",
        "\r",
    ),
    *(
        "a",
        "b: ",
        "c:",
        "on",
        "0644",
        "1e3",
        "null",
        ".inf",
        "é",
        "\x85",
        "\ufeff",
        "\\ud83d",
        "[a, b]",
        "{a: b}",
        "\0",
    ),
]
SAMPLE = (
    'a:\n  b: [x, "y z", 1]\n  c: |\n    one\n\n      two # no\n  d:\n  - e: '
    "1 # note\n    f:\n      - 'g'\n      - |-\n        h\n  - {i: j}\nk:\nl: -m\n"
)
SAMPLE += 'o:\n- p: "q \\"\n    r"\n  s: >-\n    t\n\n- u\n  v\n- [w, {x: [z]}]\n'


def mutants(sample, seed):
    rng = random.Random(seed)
    for _ in range(RUNS):
        mutant = sample
        for _ in range(rng.randint(1, 3)):
            at = rng.randrange(len(mutant) + 1)
            mutant = mutant[:at] + rng.choice(["", *PIECES]) + mutant[at + rng.choice((0, 0, 1, 2, 8)) :]
        yield mutant + "\n"


def test_the_shortcut_never_disagrees_with_the_full_parser(monkeypatch):
    def give_up(text):
        raise block.Unusual

    # The pure parser is stricter than kubectl in places, so it is no measure.
    monkeypatch.setattr(events, "_pure_events", give_up)
    taken = 0
    for mutant in mutants(SAMPLE, 1):
        try:
            data, nodes = block.read(mutant)
            whole, warnings = full.read(mutant, "", 1, allowance := Allowance())
        except block.Unusual:
            continue
        assert (repr(data), warnings) == (repr(whole), []), mutant
        assert data is None or nodes == Allowance().nodes - allowance.nodes, mutant
        taken += 1
    assert taken > RUNS / 10


def test_no_mutation_of_a_set_ends_in_a_traceback():
    outcomes = set()
    for mutant in list(mutants((ROOT / "examples/multi-host.yaml").read_text(), 2))[: RUNS // 5]:
        outcomes.add(any(problem.severity == "error" for problem in api.validate(mutant)))
    assert outcomes == {True, False}
