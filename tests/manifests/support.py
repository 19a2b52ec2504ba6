"""Reading a text as a user's file, and seeded mutations of YAML for the tests that compare two readers."""

import os
import random
from typing import NamedTuple

from kubectl_lws.manifests.findings import Findings
from kubectl_lws.manifests.limits import DocumentUsage, RemainingLimits
from kubectl_lws.manifests.yaml.full import FullReader
from kubectl_lws.manifests.yaml.reader import Reader

HEAD = "apiVersion: v1\nkind: Probe\nmetadata:\n  name: p\n"
RUNS = int(os.environ.get("FUZZ_RUNS", 3000))


class Read(NamedTuple):
    objects: list
    warnings: list


def read(content):
    reader = Reader(Findings())
    documents = reader.read(content if isinstance(content, bytes) else content.encode(), "in.yaml")
    warnings = [str(problem) for problem in reader.findings.settle()]
    return Read(objects=[document.data for document in documents], warnings=warnings)


def value(written):
    """What `v: written` means."""
    return read(f"{HEAD}spec:\n  v: {written}\n").objects[0]["spec"]["v"]


class Outcome(NamedTuple):
    # As text, so that 1 differs from True and the order of keys counts.
    data: str
    nodes: int
    warnings: list


def read_fully(text):
    reader = FullReader(text, usage := DocumentUsage(RemainingLimits()))
    return Outcome(data=repr(reader.read()), nodes=usage.nodes, warnings=reader.warnings)


PLAIN = """\
a:
  b: [x, "y z", 1]
  c: |
    one

      two # no
    - k: [1, 2]
  d:
  - e: 1 # note
    f:
      - 'g''s'
      - |-
        h
  - {i: j}
k:
l: -m
o:
- p: "q \\"
    - r"
  s: >-
    t
    t2

- u
  - v
- [w, {x: [z]},
   --host=0.0.0.0:80, done:]
"""
ANCHORED = """\
m: &m
  a: 1
  b: &a [x, w]
l:
- &b
  c: *a
- *b
- <<: *m
  a: 2
- d: &a text
  <<: [*m, *b]
- {<<: *m, b: *a}
- &c |
  t
e: &a
- *m
f: [*a, *c] # note
"g": &z
h: *z
i: &t !!str 5
j: *t
"""
PIECES = [
    *" :-#|>?,'\"\\[]{}!%\ta\0é\x85\xa0\ufeff",
    *("\n", "\n  ", "\n    ", "\n- ", "\n  - ", "  ", ": ", "- ", " #", "|-", "...", "[]", "{}", "b: ", "c:"),
    *("&a ", "&b ", "*a", "*m", "<<: ", "<<: *m\n", "!!int ", "on", "0644", "1e3", "null", ".inf"),
    *("\\ud83d", "\\n", "[a, b]", "{a: b}"),
]


def mutants(sample, runs=RUNS):
    rng = random.Random(1)
    for _ in range(runs):
        mutant = sample
        for _ in range(rng.randint(1, 3)):
            at = rng.randrange(len(mutant) + 1)
            mutant = mutant[:at] + rng.choice(["", *PIECES]) + mutant[at + rng.choice((0, 0, 1, 2, 8)) :]
        yield mutant + "\n"
