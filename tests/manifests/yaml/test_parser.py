"""libyaml, and the parser that stands in where it is missing, against kubectl and each other."""

import json

import pytest

from kubectl_lws.errors import InputError
from kubectl_lws.manifests.yaml import parser
from kubectl_lws.manifests.yaml.faults import SyntaxFault
from kubectl_lws.manifests.yaml.pure_python import PurePythonLoader
from tests.manifests.support import ANCHORED, HEAD, PLAIN, RUNS, mutants, read, read_fully
from tests.support import execute, need

# Where parsers are known to differ. A change to any of these would change someone's revision.
MEANINGS = {
    "[--host=0.0.0.0:80,\tb]": ["--host=0.0.0.0:80", "b"],
    "{a:1}": {"a:1": None},
    "[é, it's done:, a :]": ["é", "it's done:", "a :"],
    "{a:, b: [c::]}": {"a:": None, "b": ["c::"]},
    "[a\n  b:]": ["a b:"],
    "[!a, b]": ["b"],
    "![a] b": "b",
    "!!str\t5": "5",
    "\ta\tb\t# note": "a\tb",
    "a\n  \tb": "a b",
    "|\t\n  a\n  \tb": "a\n\tb\n",
    '"a\\\tb"\t': "a\tb",
}


@pytest.fixture(params=["installed", "portable"])
def each_parser(request, monkeypatch):
    if request.param == "portable":
        monkeypatch.setattr(parser, "_LOADER", PurePythonLoader)


@pytest.mark.usefixtures("each_parser")
@pytest.mark.parametrize(("written", "meant"), MEANINGS.items())
def test_the_meaning(written, meant):
    assert read_fully(f"v: {written}\n").data == repr({"v": meant})


def test_kubectl_agrees():
    need("kubectl")
    text = HEAD + "".join(f"v{number}: {written}\n" for number, written in enumerate(MEANINGS))
    result = execute("kubectl", "label", "--local", "-f", "-", "a=b", "-o", "json", stdin=text, check=True)
    found = json.loads(result.out)
    assert [found[f"v{number}"] for number in range(len(MEANINGS))] == list(MEANINGS.values())


@pytest.mark.usefixtures("each_parser")
@pytest.mark.parametrize("written", ['"\\ud83d"', '"\\UFFFFFFFF"', "!%ff a", "\n  a: b\n\t\tc: d", "[a:[b]]"])
def test_what_kubectl_refuses(written):
    with pytest.raises(InputError, match=r"in.yaml:\d+:\d+: error"):
        read(f"{HEAD}v: {written}\n")


@pytest.mark.parametrize("sample", [PLAIN, ANCHORED], ids=["plain", "anchored"])
def test_the_portable_parser_never_gives_another_result(sample, monkeypatch):
    def results():
        for mutant in mutants(sample, RUNS // 3):
            try:
                yield read_fully(mutant).data
            except SyntaxFault:
                yield None

    installed = list(results())
    monkeypatch.setattr(parser, "_LOADER", PurePythonLoader)
    both = [{one, other} for one, other in zip(installed, results(), strict=True) if one and other]
    assert [pair for pair in both if len(pair) > 1] == []
    assert len(both) > 0.98 * sum(map(bool, installed)) > RUNS / 30
