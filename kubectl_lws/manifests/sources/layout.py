"""How a git tree's files add up to manifests: which are plain, and which belong to a kustomize build."""

import os
import posixpath
import re
import tempfile
from collections.abc import Iterable
from functools import cached_property, lru_cache
from pathlib import Path

from kubectl_lws import keys
from kubectl_lws.manifests.document import Document
from kubectl_lws.manifests.sources.files import CHART, EXTENSIONS, KUSTOMIZATIONS, kustomization_in
from kubectl_lws.manifests.sources.git import Tree
from kubectl_lws.manifests.sources.kustomize import read_kustomization, references
from kubectl_lws.manifests.sources.kustomize_edits import edited
from kubectl_lws.manifests.yaml.reader import Reader, encoding_of, first_document
from kubectl_lws.manifests.yaml.writer import to_json
from kubectl_lws.objects import Obj, mapping_at

# What brings in manifests from elsewhere.
DEPLOYER = re.compile(rb"(?m)^(kind: *(Application|ApplicationSet|HelmRelease)\b|helmCharts:)")
REMOTE_BASE = re.compile(rb"(?m)^ *- *[\"']?(\w+://|git@|github\.com/)")


def mentions(content: bytes, word: str) -> bool:
    encoding = encoding_of(content)
    return word in content.decode(encoding, "replace") if encoding == "utf-16" else word.encode() in content


def mentions_workload(content: bytes) -> bool:
    return mentions(content, keys.SET_KIND) or mentions(content, keys.LWS_KIND)


@lru_cache(maxsize=4096)
def objects_in(content: bytes) -> tuple[Obj, ...]:
    """Those that parse. Most files are the same in both versions, and are then parsed once."""
    return tuple(document.data for document in Reader().read(content, ""))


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
        self._plain: dict[str, dict[str, bytes]] = {}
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

    def plain_in(self, folder: str) -> dict[str, bytes]:
        if folder not in self._plain:
            self._plain[folder] = self.tree.read(filter(self.is_plain, self._by_directory.get(folder, ())))
        return self._plain[folder]

    def plain_beside(self, path: str, word: str) -> dict[str, bytes]:
        """The other plain files of the same directory that hold `word`."""
        files = self.plain_in(parent(path)).items()
        return {other: content for other, content in files if other != path and mentions(content, word)}

    def has_workload_in(self, folder: str) -> bool:
        return any(map(mentions_workload, self.plain_in(folder).values()))

    @cached_property
    def _by_directory(self) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        for path in self.tree.files:
            found.setdefault(parent(path), []).append(path)
        return found

    @cached_property
    def directories(self) -> set[str]:
        return _with_ancestors(self._by_directory)

    @cached_property
    def workload_directories(self) -> set[str]:
        """Those with a set, an LWS or a HelmRelease anywhere below them, or in a base of theirs."""
        words = (keys.SET_KIND, keys.LWS_KIND, "HelmRelease")
        return _with_ancestors(
            closure([p for word in words for p in self.manifests_with(word)], self.used_by)
        )

    def objects_with(self, word: str) -> list[tuple[str, Obj]]:
        """The objects of the manifest files that contain `word`, each with its file."""
        return [(path, obj) for path, text in self.manifests_with(word).items() for obj in objects_in(text)]

    def manifests_with(self, word: str) -> dict[str, bytes]:
        """The manifest files that contain `word`, whether or not kustomize uses them."""
        return {path: content for path, content in self._manifests.items() if mentions(content, word)}

    @cached_property
    def _manifests(self) -> dict[str, bytes]:
        return self.tree.read(filter(self.is_manifest, self.tree.files))

    def kustomizations_under(self, root: str) -> list[bytes]:
        paths = (path for path in closure([root], self.uses) if path.rpartition("/")[2] in KUSTOMIZATIONS)
        return list(self.tree.read(paths).values())

    def files_of(self, root: str, *components: str) -> dict[str, str]:
        """What a build of `root` reads, as `Tree.followed` gives it."""
        needed = closure([root, *components], self.uses)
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

    def build(self, reader: Reader, root: str, files: dict[str, str], edits: Obj) -> list[Document]:
        """`edits` are an Application's settings under `kustomize`."""
        with tempfile.TemporaryDirectory(prefix="kubectl-lws-") as scratch:
            self.tree.export(files, scratch)
            file = kustomization_in(os.path.join(scratch, root))
            if edits and file and (written := mapping_at(first_document(Path(file).read_bytes()))):
                Path(file).write_text(to_json(edited(written, edits)), encoding="utf-8")
            return read_kustomization(reader, os.path.join(scratch, root), root)


def parent(path: str) -> str:
    return path.rpartition("/")[0] or "."


def is_inside(path: str, directory: str) -> bool:
    return directory == "." or path.startswith(f"{directory}/")


def _with_ancestors(paths: Iterable[str]) -> set[str]:
    found = set(paths)
    while fresh := set(map(parent, found)) - found:
        found |= fresh
    return found


def closure(start: Iterable[str], edges: dict[str, set[str]]) -> set[str]:
    """Everything that can be reached from `start`, itself included."""
    seen, queue = set(start), list(start)
    while queue:
        fresh = edges.get(queue.pop(), set()) - seen
        seen |= fresh
        queue += fresh
    return seen
