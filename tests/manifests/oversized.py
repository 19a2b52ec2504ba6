"""Inputs that are each past one limit."""

import json
from collections.abc import Callable
from typing import NamedTuple

from tests.support import make_set, role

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
