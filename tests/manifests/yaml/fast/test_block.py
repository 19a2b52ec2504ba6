import pytest

from kubectl_lws.manifests.limits import DocumentUsage, RemainingLimits
from kubectl_lws.manifests.yaml.fast import NeedsFullReader, block, entry
from tests.manifests.support import ANCHORED, PLAIN, RUNS, Outcome, mutants, read_fully


def read_fast(text):
    data = block.read(text, usage := DocumentUsage(RemainingLimits()))
    return Outcome(data=repr(data), nodes=usage.nodes, warnings=[])


@pytest.mark.parametrize("sample", [PLAIN, ANCHORED], ids=["plain", "anchored"])
def test_it_never_disagrees_with_the_full_reader(sample):
    taken = 0
    for mutant in mutants(sample):
        try:
            outcome = read_fast(mutant)
        except NeedsFullReader:
            continue
        assert outcome == read_fully(mutant), mutant
        taken += 1
    assert taken > RUNS / 20


BASE = "base: &base\n  cpu: 1\n  memory: 2\n"
COMMON = {
    "a: &image vllm:v1\nb: *image # the same\n": "vllm:v1",
    "a: &env\n- name: A\nb: *env\n": [{"name": "A"}],
    "a:\n- &id001\n  name: A\nb:\n- *id001\n": [{"name": "A"}],
    "a: &script |\n  run\nb: [bash, -c, *script]\n": ["bash", "-c", "run\n"],
    "a: &args >-\n  serve\n  --port 80\nb: *args\n": "serve --port 80",
    'a: &args "serve\n  --config \'{\\"a\\": 1}\'"\nb: *args\n': "serve --config '{\"a\": 1}'",
    "a: &r {limits: {gpu: 8}}\nb: [\n  *r,\n  0.0.0.0:80]\n": [{"limits": {"gpu": 8}}, "0.0.0.0:80"],
    f"{BASE}b:\n  <<: *base\n  cpu: 3\n": {"cpu": 3, "memory": 2},
    f"{BASE}b:\n- name: x\n  <<: *base\n": [{"name": "x", "cpu": 1, "memory": 2}],
    f"{BASE}b: {{<<: *base, cpu: 3}}\n": {"cpu": 3, "memory": 2},
    f"{BASE}a: &more\n  <<: *base\n  cpu: 4\nb:\n  <<: [*more, *base]\n": {"cpu": 4, "memory": 2},
}


@pytest.mark.parametrize(("text", "meant"), COMMON.items())
def test_common_uses_of_anchors_need_no_parser(text, meant, monkeypatch):
    monkeypatch.delattr(entry, "read_entry")
    assert block.read(text, DocumentUsage(RemainingLimits()))["b"] == meant


@pytest.mark.parametrize(
    "text",
    [
        "a: &a\n  b: *a\n",
        "a: &a 1\nb: &a [*a]\n",
        "a: &a 1\nb: &a\n  c: *a\n",
        "a: &a\n  b: &a 1\nc: *a\n",
        "a:\n- &a name: x\nb: *a\n",
        f"{BASE}b:\n  cpu: 3\n  <<: *base\n",
        f"{BASE}b:\n  <<: *base\n  cpu: 3\n  cpu: 4\n",
    ],
)
def test_it_gives_up_on_what_may_need_a_message(text):
    with pytest.raises(NeedsFullReader):
        read_fast(text)
