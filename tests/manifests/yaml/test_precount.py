import pytest

from kubectl_lws.errors import LimitError
from kubectl_lws.manifests.limits import RemainingLimits
from kubectl_lws.manifests.yaml.faults import SyntaxFault
from kubectl_lws.manifests.yaml.precount import check_yaml, yaml_nodes
from tests.manifests.support import ANCHORED, PLAIN, RUNS, mutants, read_fully
from tests.support import ROOT


@pytest.mark.parametrize(
    "text", [PLAIN, (ROOT / "examples/multi-host.yaml").read_text()], ids=["plain", "set"]
)
def test_it_finds_nearly_every_node(text):
    assert 0.85 < yaml_nodes(text, enough=10**6) / read_fully(text).nodes < 1


@pytest.mark.parametrize("sample", [PLAIN, ANCHORED], ids=["plain", "anchored"])
def test_it_never_counts_too_many(sample):
    valid = 0
    for mutant in mutants(sample):
        try:
            outcome = read_fully(mutant)
        except SyntaxFault:
            continue
        if outcome.data.startswith("{") and not outcome.warnings:
            assert yaml_nodes(mutant, enough=10**6) < outcome.nodes, mutant
            valid += 1
    assert valid > RUNS / 10


@pytest.mark.parametrize(
    "template", ["a: |\n{}", 'a: "\n{}"\n', "a: b\n{}", "a:\n  b\n{}", "a: ['\n{}']\n", "a:\n- b: >\n  {}"]
)
def test_punctuation_in_text_is_no_node(template):
    assert yaml_nodes(template.format("    - [1, 2]\n" * 100), enough=10**6) < 6


def test_only_documents_that_are_objects_count_as_objects():
    remaining = RemainingLimits()
    remaining.objects = 2
    documents = ["apiVersion: v1\nkind: A\n", "apiVersion: v1\nkind: List\n", "# kind: A\n"] * 2
    check_yaml("---\n".join(documents), documents, "in.yaml", remaining)
    with pytest.raises(LimitError, match="objects"):
        check_yaml("---\n".join(documents * 2), documents * 2, "in.yaml", remaining)
