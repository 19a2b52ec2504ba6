"""How a git tree's files add up to manifests: which are plain, and which belong to a kustomize build."""

import os
import posixpath
import tempfile
from collections.abc import Iterable
from functools import cached_property

from kubectl_lws import keys
from kubectl_lws.manifests.document import Document
from kubectl_lws.manifests.sources.files import CHART, EXTENSIONS, KUSTOMIZATIONS
from kubectl_lws.manifests.sources.git import Tree
from kubectl_lws.manifests.sources.kustomize import read_kustomization, references
from kubectl_lws.manifests.yaml.reader import Reader, encoding_of


def mentions(content: bytes, word: str) -> bool:
    encoding = encoding_of(content)
    return word in content.decode(encoding, "replace") if encoding == "utf-16" else word.encode() in content


def mentions_workload(content: bytes) -> bool:
    return mentions(content, keys.SET_KIND) or mentions(content, keys.LWS_KIND)


class Layout:
    """Paths are relative to the repository's root, which is itself ".".

    A kustomize directory is a root if no other one uses it: `overlays/prod` is, and its `base` is not.
    """

    def __init__(self, tree: Tree) -> None:
        self.tree = tree
        found = tree.read(path for path in tree.files if path.rpartition("/")[2] in KUSTOMIZATIONS)
        # By kustomize directory, the files and directories that it names, and the reverse.
        self.uses: dict[str, set[str]] = {}
        self.used_by: dict[str, set[str]] = {}
        self._beside: dict[tuple[str, str], dict[str, bytes]] = {}
        self._components = {parent(path) for path, content in found.items() if b"kind: Component" in content}
        for path, content in found.items():
            directory = parent(path)
            targets = {posixpath.normpath(f"{directory}/{target}") for target in references(content)}
            self.uses[directory] = {path, *targets} - {directory}
            for target in self.uses[directory]:
                self.used_by.setdefault(target, set()).add(directory)

    def roots_over(self, paths: Iterable[str]) -> set[str]:
        """The outermost kustomize directories whose build reads any of `paths`."""
        return {path for path in closure(paths, self.used_by) if self.is_root(path)}

    def is_root(self, path: str) -> bool:
        return path in self.uses and path not in self.used_by and path not in self._components

    def is_plain(self, path: str) -> bool:
        """Whether `path` is a manifest file that neither kustomize nor Helm consumes."""
        return path not in self.used_by and self.is_manifest(path)

    def is_manifest(self, path: str) -> bool:
        """Whether it is YAML or JSON, and no template of a chart."""
        if path not in self.tree.files or not path.endswith(EXTENSIONS):
            return False
        parts = path.split("/")
        charts = ("/".join([*parts[:i], CHART]) for i, part in enumerate(parts) if part == "templates")
        return not self.tree.is_link(path) and not any(chart in self.tree.files for chart in charts)

    def plain_beside(self, path: str, word: str) -> dict[str, bytes]:
        """The other plain files of the same directory that hold `word`."""
        key = parent(path), word
        if key not in self._beside:
            found = self.tree.read(
                other for other in self.tree.files if parent(other) == key[0] and self.is_plain(other)
            )
            self._beside[key] = {
                other: content for other, content in found.items() if mentions(content, word)
            }
        return {other: content for other, content in self._beside[key].items() if other != path}

    def manifests_with(self, word: str) -> dict[str, bytes]:
        """The manifest files that contain `word`, whether or not kustomize uses them."""
        return {path: content for path, content in self._manifests.items() if mentions(content, word)}

    @cached_property
    def _manifests(self) -> dict[str, bytes]:
        return self.tree.read(filter(self.is_manifest, self.tree.files))

    def kustomizations_under(self, root: str) -> list[bytes]:
        paths = (path for path in closure([root], self.uses) if path.rpartition("/")[2] in KUSTOMIZATIONS)
        return list(self.tree.read(paths).values())

    def files_of(self, root: str) -> dict[str, str]:
        """What a build of `root` reads, as `Tree.followed` gives it."""
        needed = closure([root], self.uses)
        # A transformer's own settings can name further files, which must lie inside its kustomization.
        if any(
            b"transformers:" in text or b"generators:" in text for text in self.kustomizations_under(root)
        ):
            folders = [path for path in needed if path in self.uses]
            needed.update(path for path in self.tree.files if any(is_inside(path, each) for each in folders))
        return self.tree.followed(needed)

    def contents_to_search(self, root: str, files: dict[str, str]) -> list[bytes]:
        """The contents that tell whether `root` builds a set."""
        # A kustomization that does not parse names no files. It must still fail if a set lies beside it.
        nearby = (
            (path for path in self.tree.files if parent(path) == root) if len(self.uses[root]) == 1 else ()
        )
        return list(self.tree.read({*files.values(), *nearby}).values())

    def build(self, reader: Reader, root: str, files: dict[str, str]) -> list[Document]:
        with tempfile.TemporaryDirectory(prefix="kubectl-lws-") as scratch:
            self.tree.export(files, scratch)
            return read_kustomization(reader, os.path.join(scratch, root), root)


def parent(path: str) -> str:
    return path.rpartition("/")[0] or "."


def is_inside(path: str, directory: str) -> bool:
    return directory == "." or path.startswith(f"{directory}/")


def closure(start: Iterable[str], edges: dict[str, set[str]]) -> set[str]:
    """Everything that can be reached from `start`, itself included."""
    seen, queue = set(start), list(start)
    while queue:
        fresh = edges.get(queue.pop(), set()) - seen
        seen |= fresh
        queue += fresh
    return seen
