"""Runs the programs that produce manifests: kustomize, Helm and git."""

import shutil
import subprocess

from kubectl_lws.errors import bad_input
from kubectl_lws.text import shorten


def run(command: list[str], place: str, *, stdin: bytes = b"", cwd: str | None = None) -> bytes:
    """The program's output. If it fails, its message becomes an error about `place`."""
    result = attempt(command, place, stdin=stdin, cwd=cwd)
    if result.returncode:
        said = " ".join(result.stderr.decode(errors="replace").split()) or f"exit {result.returncode}"
        raise bad_input(place, f"{command[0]} failed: {shorten(said, 2000)}", "fix what it names")
    return result.stdout


def attempt(
    command: list[str], place: str, *, stdin: bytes = b"", cwd: str | None = None
) -> subprocess.CompletedProcess[bytes]:
    """As `run`, for a caller that expects the program to fail at times."""
    try:
        return subprocess.run(command, input=stdin, capture_output=True, cwd=cwd, check=False)
    except OSError as error:
        raise bad_input(place, f"cannot run {command[0]}: {error.strerror}", "install it on PATH") from None


def kustomize(directory: str, place: str) -> bytes:
    if shutil.which("kustomize"):
        return run(["kustomize", "build", "."], place, cwd=directory)
    if shutil.which("kubectl"):
        return run(["kubectl", "kustomize", "."], place, cwd=directory)
    raise bad_input(place, "building it needs kustomize or kubectl", "install one of them on PATH")
