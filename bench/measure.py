"""Measures a command's CPU time and peak memory, its children included."""

import compileall
import statistics
import subprocess
import sys
from typing import NamedTuple

from tests.support import ROOT, environment

# As an install does. A checkout may have no bytecode.
compileall.compile_dir(ROOT / "kubectl_lws", quiet=1)

# A child inherits its parent's peak memory, so a small process starts it.
_LAUNCHER = """
import os, sys
_, status, usage = os.wait4(os.posix_spawnp(sys.argv[1], sys.argv[1:], os.environ), 0)
print(file=sys.stderr)
print(os.waitstatus_to_exitcode(status), usage.ru_utime + usage.ru_stime, usage.ru_maxrss, file=sys.stderr)
"""


class Cost(NamedTuple):
    seconds: float
    megabytes: float

    def __str__(self):
        return f"{self.seconds:.3f} s, {self.megabytes:.0f} MB"


def measure(*command, code=0, cwd=None, **env):
    launch = [sys.executable, "-IS", "-c", _LAUNCHER, *map(str, command)]
    done = subprocess.run(
        launch, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True, cwd=cwd, env=environment(**env)
    )
    status, seconds, kilobytes = done.stderr.splitlines()[-1].split()
    assert int(status) == code, done.stderr
    return Cost(float(seconds), int(kilobytes) / 1024)


def medians(runs, *measurements):
    """Takes turns, so that a busy moment of the machine hits all of them alike."""
    rounds = [[measurement() for measurement in measurements] for _ in range(runs)]
    return [Cost(*map(statistics.median, zip(*costs, strict=True))) for costs in zip(*rounds, strict=True)]


def print_row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def print_header(*cells):
    print()
    print_row(*cells)
    print("|---" * len(cells) + "|")
