"""Each input is past one limit, and must be refused by name within 1 GB of address space."""

import json
import resource
import subprocess
from collections.abc import Callable
from typing import NamedTuple

import pytest

from kubectl_lws.errors import LimitError
from kubectl_lws.manifests.findings import Findings
from kubectl_lws.manifests.yaml.reader import Reader
from tests.support import BIN, make_set, role

HEAD = "apiVersion: v1\nkind: A\nspec:"
BYTES, NODES, DEPTH, OBJECTS = "64 MiB", "5,000,000 nodes", "100 levels", "200,000 objects"


class Case(NamedTuple):
    limit: str
    make: Callable[[], str]


def alias_bomb(leaf):
    levels = (f"\n  l{n}: &l{n} [{', '.join([f'*l{n - 1}'] * 10)}]" for n in range(1, 10))
    return f"{HEAD}\n  l0: &l0 {leaf}{''.join(levels)}"


def merge_bomb():
    keys = "".join(f"\n    k{n}: a" for n in range(10_000))
    return f"{HEAD}\n  base: &base{keys}\n  copies:" + "\n  - <<: *base" * 100_000


def deep_aliases():
    return f"{HEAD}\n  l0: &l0 a" + "".join(f"\n  l{n}: &l{n} [*l{n - 1}]" for n in range(1, 200))


def numbered(line, count):
    return "".join(map(line.format, range(count)))


CASES = {
    "bytes": Case(BYTES, make=lambda: "#" * (64 * 2**20 + 1)),
    "aliased text": Case(BYTES, make=lambda: alias_bomb("x" * 2**20)),
    "aliases": Case(NODES, make=lambda: alias_bomb("x")),
    "merges": Case(NODES, make=merge_bomb),
    "flow nodes": Case(NODES, make=lambda: f"{HEAD} [a:b, {'[],' * 20_000_000}]"),
    "block nodes": Case(NODES, make=lambda: f"{HEAD}\n" + "- a\n" * 16_000_000),
    "distinct keys": Case(NODES, make=lambda: f"{HEAD}\n" + numbered("  k{}: v\n", 2_500_000)),
    "nodes in many documents": Case(
        NODES, make=lambda: numbered(f"{HEAD}\n" + "- a{0}\n" * 1000 + "---\n", 5000)
    ),
    "json nodes": Case(NODES, make=lambda: '{"spec": [' + "{}," * 20_000_000 + "{}]}"),
    "flow depth": Case(DEPTH, make=lambda: f"{HEAD} " + "[" * 2**25),
    "block depth": Case(DEPTH, make=lambda: HEAD + "".join(f"\n{' ' * n}a:" for n in range(1, 102))),
    "json depth": Case(DEPTH, make=lambda: '{"a":' * 100_000 + "1" + "}" * 100_000),
    "alias depth": Case(DEPTH, make=deep_aliases),
    "documents": Case(OBJECTS, make=lambda: numbered(f"{HEAD}\nmetadata:\n  name: a{{}}\n---\n", 200_001)),
    "list items": Case(
        OBJECTS,
        make=lambda: (
            "apiVersion: v1\nkind: List\nitems:\n"
            + numbered("- apiVersion: v1\n  kind: A\n  metadata:\n    name: a{}\n", 200_001)
        ),
    ),
    "replicas": Case("10,000 replicas", make=lambda: json.dumps(make_set(role("a", 10_001)))),
    "rendered objects": Case(
        OBJECTS, make=lambda: json.dumps(make_set(role("a", 10_000), gang="volcano", spec={"slices": 100}))
    ),
}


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
