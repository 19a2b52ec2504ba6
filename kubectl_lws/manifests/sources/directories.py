"""Reads a directory of plain manifests as Argo CD does, for the plugin and for Applications in git."""

import re
from fnmatch import fnmatchcase
from typing import NamedTuple

from kubectl_lws.errors import bad_input
from kubectl_lws.manifests.document import Document
from kubectl_lws.manifests.sources.files import EXTENSIONS
from kubectl_lws.manifests.yaml.reader import Reader

_SKIP = b"+argocd:skip-file-rendering"


class DirectoryOptions(NamedTuple):
    recurse: bool
    include: str
    exclude: str

    def selects(self, path: str) -> bool:
        """`path` is relative to the directory."""
        return (
            path.endswith((*EXTENSIONS, ".jsonnet"))
            and (self.recurse or "/" not in path)
            and (not self.include or _matches(path, self.include))
            and not (self.exclude and _matches(path, self.exclude))
        )


def read_selected(reader: Reader, content: bytes, path: str) -> list[Document]:
    """Unlike in Argo CD, YAML that does not parse is always an error."""
    if path.endswith(".jsonnet"):
        raise bad_input(
            path, "this plugin cannot evaluate Jsonnet", "exclude the file, or give it its own app"
        )
    parts = [] if _SKIP in content else list(reader.parts(content, path))
    if any(isinstance(part.data, dict) and part.data.keys() & {"apiVersion", "kind"} for part in parts):
        return [document for part in parts for document in reader.objects(part)]
    return []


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
