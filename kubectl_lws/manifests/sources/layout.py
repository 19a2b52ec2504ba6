"""How a git tree's files add up to manifests: which are plain, and which belong to a kustomize build."""

import os
import posixpath
import tempfile
from collections.abc import Iterable
from pathlib import Path

from kubectl_lws import keys
from kubectl_lws.manifests.sources.files import EXTENSIONS, KUSTOMIZATIONS, built
from kubectl_lws.manifests.sources.git import Tree
from kubectl_lws.manifests.sources.kustomization import references
from kubectl_lws.manifests.yaml.reader import encoding_of


def mentions(content: bytes, word: str) -> bool:
    encoding = encoding_of(content)
    return word in content.decode(encoding, "replace") if encoding == "utf-16" else word.encode() in content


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
        self._components = {_parent(path) for path, content in found.items() if b"kind: Component" in content}
        for path, content in found.items():
            directory = _parent(path)
            targets = {posixpath.normpath(f"{directory}/{target}") for target in references(content)}
            self.uses[directory] = {path, *targets} - {directory}
            for target in self.uses[directory]:
                self.used_by.setdefault(target, set()).add(directory)

    def roots_over(self, paths: Iterable[str]) -> set[str]:
        """The outermost kustomize directories whose build reads any of `paths`."""
        return {path for path in _closure(paths, self.used_by) if self.is_root(path)}

    def is_root(self, path: str) -> bool:
        return path in self.uses and path not in self.used_by and path not in self._components

    def is_plain(self, path: str) -> bool:
        """Whether `path` is a manifest file that neither kustomize nor Helm consumes."""
        if path not in self.tree.files or not path.endswith(EXTENSIONS) or path in self.used_by:
            return False
        parts = path.split("/")
        charts = ("/".join([*parts[:i], "Chart.yaml"]) for i, part in enumerate(parts) if part == "templates")
        return not self.tree.is_link(path) and not any(chart in self.tree.files for chart in charts)

    def plain_beside(self, path: str, word: str) -> dict[str, bytes]:
        """The other plain files of the same directory that hold `word`."""
        key = _parent(path), word
        if key not in self._beside:
            found = self.tree.read(
                other for other in self.tree.files if _parent(other) == key[0] and self.is_plain(other)
            )
            self._beside[key] = {
                other: content for other, content in found.items() if mentions(content, word)
            }
        return {other: content for other, content in self._beside[key].items() if other != path}

    def build(self, root: str) -> tuple[bytes, str] | None:
        """Build `root` in a scratch copy of what it reads, or return None if none of that mentions a set."""
        needed = _closure([root], self.uses)
        files = self.tree.read(path for path in needed if path in self.tree.files)
        # A transformer's own settings can name further files, which must lie inside its kustomization.
        if any(b"transformers:" in content or b"generators:" in content for content in files.values()):
            inside = tuple("" if path == "." else f"{path}/" for path in needed if path in self.uses)
            files = self.tree.read({*files, *(path for path in self.tree.files if path.startswith(inside))})
        for path in [path for path in files if self.tree.is_link(path)]:
            target = posixpath.normpath(posixpath.join(_parent(path), os.fsdecode(files.pop(path))))
            files.update((path, content) for content in self.tree.read([target]).values())
        # A kustomization that does not parse names no files. It must still fail if a set lies beside it.
        nearby = self.tree.read(p for p in self.tree.files if _parent(p) == root) if len(needed) <= 2 else {}
        if not any(mentions(content, keys.SET_KIND) for content in (*files.values(), *nearby.values())):
            return None
        with tempfile.TemporaryDirectory(prefix="kubectl-lws-") as scratch:
            for path, content in files.items():
                Path(scratch, path).parent.mkdir(parents=True, exist_ok=True)
                Path(scratch, path).write_bytes(content)
            return built(os.path.join(scratch, root), root)


def _parent(path: str) -> str:
    return path.rpartition("/")[0] or "."


def _closure(start: Iterable[str], edges: dict[str, set[str]]) -> set[str]:
    """Everything that can be reached from `start`, itself included."""
    seen, queue = set(start), list(start)
    while queue:
        fresh = edges.get(queue.pop(), set()) - seen
        seen |= fresh
        queue += fresh
    return seen
