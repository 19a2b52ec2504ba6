"""Each input is past one limit, and must be refused by name within 1 GB of address space."""

import resource
import subprocess

import pytest

from kubectl_lws.errors import LimitError
from kubectl_lws.manifests.findings import Findings
from kubectl_lws.manifests.yaml.reader import Reader
from tests.manifests.oversized import CASES, DEPTH, NODES
from tests.support import BIN


@pytest.mark.parametrize("name", CASES)
def test_input_past_a_limit_is_refused(name):
    done = subprocess.run(
        [BIN / "kubectl-lws", "render", "-f", "-"],
        input=CASES[name].make(),
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (10**9, 10**9)),
    )
    assert done.returncode == 2
    assert done.stdout == ""
    assert CASES[name].limit in done.stderr


@pytest.mark.parametrize(
    "text",
    [
        "a: [1, 2]\nb: [1, 2]\n",
        "a: &x [1, 2]\nb: *x\n",
        "a:\t&x [1, 2]\nb: *x\n",
        '{"a": [1, 2], "b": [1, 2]}',
    ],
    ids=["plain", "alias", "full reader", "json"],
)
def test_every_reader_stops_at_the_same_node(text):
    reader = Reader(Findings())
    reader.remaining.nodes = 9
    assert [part.data for part in reader.parts(text.encode(), "in.yaml")] == [{"a": [1, 2], "b": [1, 2]}]
    reader.remaining.nodes = 7
    with pytest.raises(LimitError, match=NODES):
        list(reader.parts(text.encode(), "in.yaml"))


@pytest.mark.parametrize("template", ["a: {}\n", "a: &x {}\n", '{{"a": {}}}'])
def test_nesting_up_to_the_limit_is_read(template):
    def read(depth):
        inner = "[" * (depth - 1) + "]" * (depth - 1)
        return list(Reader(Findings()).parts(template.format(inner).encode(), "in.yaml"))

    assert read(100)
    with pytest.raises(LimitError, match=DEPTH):
        read(101)
