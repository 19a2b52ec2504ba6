"""Reads files and stdin, and finds the manifests in a directory."""

import os
import sys
from collections.abc import Iterator

from kubectl_lws.errors import bad_input
from kubectl_lws.manifests.limits import MAX_BYTES

EXTENSIONS = (".yaml", ".yml", ".json")
KUSTOMIZATIONS = ("kustomization.yaml", "kustomization.yml", "Kustomization")
CHART = "Chart.yaml"


def manifests_in(path: str, *, recursive: bool) -> Iterator[tuple[str, str]]:
    """The paths to read for `-f path`, each with its kind: `file`, `kustomize` or `helm`.

    A kustomize directory or a chart is built as a whole, since its patches or templates are not manifests.
    """
    if path == "-" or not os.path.isdir(path):
        yield path, "file"
    elif kustomization_in(path):
        yield path, "kustomize"
    elif os.path.isfile(os.path.join(path, CHART)):
        yield path, "helm"
    else:
        for entry in _list_directory(path):
            if not entry.is_dir() and entry.name.endswith(EXTENSIONS):
                yield entry.path, "file"
            elif recursive and entry.is_dir(follow_symlinks=False):
                yield from manifests_in(entry.path, recursive=True)


def read_input(path: str) -> bytes:
    return sys.stdin.buffer.read(MAX_BYTES + 1) if path == "-" else read_file(path)


def _list_directory(path: str) -> list[os.DirEntry[str]]:
    """Hidden entries, such as .git and tools' own settings, are left out."""
    try:
        return sorted((e for e in os.scandir(path) if not e.name.startswith(".")), key=lambda e: e.name)
    except OSError as error:
        raise bad_input(path, f"cannot list it: {error.strerror}", "check the path") from None


def read_file(path: str) -> bytes:
    """Stops one byte past the limit on size, which is enough for the reader to refuse it."""
    try:
        with open(path, "rb") as file:
            return file.read(MAX_BYTES + 1)
    except OSError as error:
        raise bad_input(path, f"cannot read it: {error.strerror}", "check the path") from None


def kustomization_in(directory: str) -> str | None:
    paths = (os.path.join(directory, name) for name in KUSTOMIZATIONS)
    return next(filter(os.path.isfile, paths), None)
