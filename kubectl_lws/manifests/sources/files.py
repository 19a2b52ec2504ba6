"""Turns `-f`, `-R` and `-k` into documents."""

import os
import sys
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from kubectl_lws.errors import InputError, LimitError, bad_input
from kubectl_lws.manifests.document import Document
from kubectl_lws.manifests.limits import MAX_BYTES
from kubectl_lws.manifests.yaml.reader import Reader

EXTENSIONS = (".yaml", ".yml", ".json")
KUSTOMIZATIONS = ("kustomization.yaml", "kustomization.yml", "Kustomization")


class ChartFlags(NamedTuple):
    """How the command line fills in a chart."""

    values_files: tuple[str, ...] = ()
    assignments: tuple[str, ...] = ()
    release_name: str = ""


class Manifests(NamedTuple):
    path: str
    # What reads it: kustomize, helm, or nothing for a file.
    tool: str = ""


def read_paths(
    reader: Reader,
    paths: Iterable[str],
    *,
    recursive: bool = False,
    chart: ChartFlags | None = None,
    namespace: str = "",
) -> list[Document]:
    documents = []
    for path in paths:
        try:
            for found in manifests_in(path, recursive=recursive):
                if found.tool == "helm":
                    documents += _read_chart(reader, found.path, chart or ChartFlags(), namespace)
                elif found.tool:
                    documents += read_kustomization(reader, found.path)
                else:
                    documents += reader.read(read_input(found.path), source_name(found.path))
        except LimitError:
            raise
        except InputError as error:
            for problem in error.problems:
                reader.findings.add(problem)
    return documents


def manifests_in(path: str, *, recursive: bool) -> Iterator[Manifests]:
    """A kustomize directory or a chart is built whole, since its patches or templates are not manifests."""
    if path == "-" or not os.path.isdir(path):
        yield Manifests(path=path)
    elif kustomization_in(path):
        yield Manifests(path=path, tool="kustomize")
    elif os.path.isfile(os.path.join(path, "Chart.yaml")):
        yield Manifests(path=path, tool="helm")
    else:
        for entry in list_directory(path):
            if not entry.is_dir() and entry.name.endswith(EXTENSIONS):
                yield Manifests(path=entry.path)
            elif recursive and entry.is_dir(follow_symlinks=False):
                yield from manifests_in(entry.path, recursive=True)


def read_input(path: str) -> bytes:
    return sys.stdin.buffer.read(MAX_BYTES + 1) if path == "-" else read_file(path)


def source_name(path: str) -> str:
    return "<stdin>" if path == "-" else path


def _read_chart(reader: Reader, directory: str, flags: ChartFlags, namespace: str) -> list[Document]:
    from kubectl_lws.manifests.sources.helm import Release, template

    release = Release(
        name=flags.release_name,
        namespace=namespace,
        values_files=flags.values_files,
        assignments=flags.assignments,
    )
    return reader.read(template(directory, release, directory), f"<helm template {directory}>")


def read_kustomization(reader: Reader, directory: str, name: str = "") -> list[Document]:
    from kubectl_lws.manifests.sources.role_patches import role_patch_warnings

    documents = reader.read(*built(directory, name))
    for warning in role_patch_warnings(directory, name or directory):
        reader.findings.add(warning)
    return documents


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
