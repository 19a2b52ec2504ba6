"""Reads a plain directory as Argo CD does, except that YAML which does not parse is always an error."""

import os
import re
from collections.abc import Iterator
from fnmatch import fnmatchcase

from kubectl_lws.argocd.boundary import Boundary
from kubectl_lws.argocd.parameters import Parameters
from kubectl_lws.errors import bad_input
from kubectl_lws.manifests.document import Document
from kubectl_lws.manifests.sources.files import EXTENSIONS, read_file
from kubectl_lws.manifests.yaml.reader import Reader

_SKIP = b"+argocd:skip-file-rendering"


def read_directory(reader: Reader, parameters: Parameters, boundary: Boundary) -> list[Document]:
    include, exclude = parameters.settings.get("include"), parameters.settings.get("exclude")
    documents: list[Document] = []
    for path in _files("", recurse=parameters.switch("recurse", False)):
        if (include and not _matches(path, include)) or (exclude and _matches(path, exclude)):
            continue
        if path.endswith(".jsonnet"):
            raise bad_input(
                path, "this plugin cannot evaluate Jsonnet", "exclude the file, or give it its own app"
            )
        boundary.check(path)
        if _SKIP in (content := read_file(path)):
            continue
        parts = list(reader.parts(content, path))
        if any(isinstance(part.data, dict) and part.data.keys() & {"apiVersion", "kind"} for part in parts):
            documents += [document for part in parts for document in reader.objects(part)]
    return documents


def _files(directory: str, *, recurse: bool) -> Iterator[str]:
    for entry in sorted(os.scandir(directory or "."), key=lambda entry: entry.name):
        path = os.path.join(directory, entry.name)
        if entry.is_dir(follow_symlinks=False):
            if recurse and entry.name != ".git":
                yield from _files(path, recurse=True)
        elif path.endswith((*EXTENSIONS, ".jsonnet")) and not entry.is_dir():
            yield path


def _matches(path: str, glob: str) -> bool:
    """As in Argo CD, `*` crosses slashes and `{a,b}` is a choice."""
    globs = [glob]
    while globs and len(globs) < 1000:
        pattern = globs.pop(0)
        if choice := re.search(r"\{([^{}]*)\}", pattern):
            globs += [
                pattern[: choice.start()] + word + pattern[choice.end() :] for word in choice[1].split(",")
            ]
        elif fnmatchcase(path, pattern):
            return True
    if globs:
        raise bad_input(glob, "this glob has too many choices", "simplify it")
    return False
