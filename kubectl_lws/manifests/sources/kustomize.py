"""Builds a kustomization, or lists the paths that it refers to without building it."""

import shutil
from functools import lru_cache
from typing import Any

from kubectl_lws.errors import bad_input
from kubectl_lws.manifests.document import Document
from kubectl_lws.manifests.sources import tools
from kubectl_lws.manifests.sources.files import kustomization_in
from kubectl_lws.manifests.sources.role_patches import check_patches
from kubectl_lws.manifests.yaml.reader import Reader

_PATH_LISTS = (
    *("resources", "bases", "components", "crds", "configurations"),
    *("patchesStrategicMerge", "transformers", "generators", "validators"),
)
_PATH_FIELDS = ("path", "env", "envs", "files", "valuesFile", "additionalValuesFiles", "chartHome")


@lru_cache(maxsize=4096)
def references(content: bytes) -> tuple[str, ...]:
    """The paths that a kustomization names, as written. Empty if it does not parse."""
    paths: list[Any] = []
    for part in Reader().parts(content, ""):
        for field, value in part.data.items() if isinstance(part.data, dict) else ():
            for entry in _each(value):
                if isinstance(entry, dict):
                    paths += [path for name in _PATH_FIELDS for path in _each(entry.get(name))]
                elif field in _PATH_LISTS:
                    paths.append(entry)
    # A generator's file may be written as key=path.
    return tuple(
        path.partition("=")[2] or path for path in paths if isinstance(path, str) and "\n" not in path
    )


def _each(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def read_kustomization(reader: Reader, directory: str, name: str = "") -> list[Document]:
    """`name` stands for `directory` in messages."""
    name = name or directory
    documents = reader.read(*build(directory, name))
    check_patches(directory, name, documents, reader.findings)
    return documents


def build(directory: str, name: str) -> tuple[bytes, str]:
    """The output of kustomize, and what to call that in messages."""
    if not kustomization_in(directory):
        raise bad_input(name, "it is no directory with a kustomization.yaml", "use -f for plain files")
    for command in (["kustomize", "build", "."], ["kubectl", "kustomize", "."]):
        if shutil.which(command[0]):
            return tools.run(command, name, cwd=directory), f"<kustomize build {name}>"
    raise bad_input(name, "building it needs kustomize or kubectl", "install one of them on PATH")
