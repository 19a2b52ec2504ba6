"""Each input is past one limit, and must be refused by name within 1 GB of address space."""

import json
import resource
import subprocess

import pytest

from tests.support import BIN, make_set, role

HEAD = "apiVersion: v1\nkind: A\nspec:"


def alias_bomb(leaf):
    levels = (f"\n  l{n}: &l{n} [{', '.join([f'*l{n - 1}'] * 10)}]" for n in range(1, 10))
    return f"{HEAD}\n  l0: &l0 {leaf}{''.join(levels)}"


def deep_aliases():
    return f"{HEAD}\n  l0: &l0 a" + "".join(f"\n  l{n}: &l{n} [*l{n - 1}]" for n in range(1, 200))


CASES = {
    "bytes": (lambda: "#" * (64 * 2**20 + 1), "64 MiB"),
    "aliased text": (lambda: alias_bomb("x" * 2**20), "64 MiB"),
    "aliases": (lambda: alias_bomb("x"), "5,000,000 nodes"),
    "flow nodes": (lambda: f"{HEAD} [a:b, {'[],' * 20_000_000}]", "5,000,000 nodes"),
    "block nodes": (lambda: f"{HEAD}\n" + "- a\n" * 16_000_000, "5,000,000 nodes"),
    "json nodes": (lambda: '{"spec": [' + "{}," * 20_000_000 + "{}]}", "5,000,000 nodes"),
    "flow depth": (lambda: f"{HEAD} " + "[" * 2**25, "100 levels"),
    "block depth": (lambda: HEAD + "".join(f"\n{' ' * n}a:" for n in range(1, 102)), "100 levels"),
    "json depth": (lambda: '{"a":' * 100_000 + "1" + "}" * 100_000, "100 levels"),
    "alias depth": (deep_aliases, "100 levels"),
    "documents": (lambda: "apiVersion: v1\nkind: A\n---\n" * 200_001, "200,000 objects"),
    "replicas": (lambda: json.dumps(make_set(role("a", 10_001))), "10,000 replicas"),
    "objects": (
        lambda: json.dumps(make_set(role("a", 10_000), gang="volcano", spec={"slices": 100})),
        "200,000 objects",
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_input_past_a_limit_is_refused(name):
    make, words = CASES[name]
    done = subprocess.run(
        [BIN / "kubectl-lws", "render", "-f", "-"],
        input=make(),
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (10**9, 10**9)),
    )
    assert (done.returncode, done.stdout) == (2, "")
    assert words in done.stderr
