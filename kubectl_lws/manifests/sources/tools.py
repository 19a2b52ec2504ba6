"""Runs the programs that produce manifests: kustomize, Helm and git."""

import os
import subprocess
from collections.abc import Mapping

from kubectl_lws.errors import bad_input
from kubectl_lws.text import one_line


def run(command: list[str], place: str, *, stdin: bytes = b"", cwd: str | None = None) -> bytes:
    """The program's output. If it fails, its message becomes an error about `place`."""
    return output(attempt(command, place, stdin=stdin, cwd=cwd), place)


def output(result: subprocess.CompletedProcess[bytes], place: str) -> bytes:
    if result.returncode:
        said = one_line(result.stderr.decode(errors="replace"), 2000) or f"exit {result.returncode}"
        raise bad_input(place, f"{result.args[0]} failed: {said}", "fix what it names")
    return result.stdout


def attempt(
    command: list[str],
    place: str,
    *,
    stdin: bytes = b"",
    cwd: str | None = None,
    environment: Mapping[str, str] | None = None,
) -> subprocess.CompletedProcess[bytes]:
    """As `run`, for a caller that expects the program to fail at times."""
    env = {**os.environ, **environment} if environment else None
    try:
        return subprocess.run(command, input=stdin, capture_output=True, cwd=cwd, env=env, check=False)
    except ValueError:
        raise bad_input(place, f"a setting for {command[0]} has a NUL character", "remove it") from None
    except OSError as error:
        raise bad_input(place, f"cannot run {command[0]}: {error.strerror}", "install it on PATH") from None
