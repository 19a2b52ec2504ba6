"""Turns `-f`, `-R` and `-k` into documents."""

import os
import sys
from collections.abc import Iterable, Iterator

from kubectl_lws.errors import InputError, LimitError, bad_input
from kubectl_lws.manifests.document import Document
from kubectl_lws.manifests.limits import MAX_BYTES
from kubectl_lws.manifests.yaml.reader import Reader

EXTENSIONS = (".yaml", ".yml", ".json")
KUSTOMIZATIONS = ("kustomization.yaml", "kustomization.yml", "Kustomization")


def read_paths(reader: Reader, paths: Iterable[str], *, recursive: bool = False) -> list[Document]:
    documents = []
    for path in paths:
        try:
            for content, source in contents(path, recursive=recursive):
                documents += reader.read(content, source)
        except LimitError:
            raise
        except InputError as error:
            for problem in error.problems:
                reader.findings.add(problem)
    return documents


def contents(path: str, *, recursive: bool) -> Iterator[tuple[bytes, str]]:
    """Each file's bytes and name. A kustomize directory is built, since its patches are not manifests."""
    if path == "-":
        yield sys.stdin.buffer.read(MAX_BYTES + 1), "<stdin>"
    elif not os.path.isdir(path):
        yield read_file(path), path
    elif kustomization_in(path):
        yield built(path)
    else:
        for entry in list_directory(path):
            if not entry.is_dir() and entry.name.endswith(EXTENSIONS):
                yield read_file(entry.path), entry.path
            elif recursive and entry.is_dir(follow_symlinks=False):
                yield from contents(entry.path, recursive=True)


def list_directory(path: str) -> list[os.DirEntry[str]]:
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


def built(directory: str, name: str = "") -> tuple[bytes, str]:
    from kubectl_lws.manifests.sources.tools import kustomize

    name = name or directory
    if not kustomization_in(directory):
        raise bad_input(name, "it is no directory with a kustomization.yaml", "use -f for plain files")
    return kustomize(directory, name), f"<kustomize build {name}>"
