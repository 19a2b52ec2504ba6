"""Reads a commit, the index or the work tree through git, and changes none of them."""

import os
import posixpath
import re
from collections.abc import Iterable, Mapping
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from kubectl_lws.errors import bad_input
from kubectl_lws.manifests.sources import tools
from kubectl_lws.manifests.sources.files import read_file

INDEX, WORK_TREE, NOTHING = "the index", "the work tree", "nothing"
# git's file modes.
_LINK, _SUBMODULE = "120000", "160000"
_MOST_LINKS = 8


class TreeFile(NamedTuple):
    is_link: bool
    # Empty in the work tree, where git has stored nothing yet.
    blob: str


class Repository:
    def __init__(self) -> None:
        found = tools.attempt(["git", "rev-parse", "--show-toplevel"], "")
        if found.returncode:
            raise bad_input("", "this is not a git work tree", "run it inside one, or compare two paths")
        self.root = os.fsdecode(found.stdout.removesuffix(b"\n"))
        self.blobs: dict[str, bytes] = {}

    def from_root(self, path: str) -> str:
        """`path` is relative to the current directory."""
        return os.path.relpath(os.path.join(os.path.realpath("."), path), self.root).replace(os.sep, "/")

    def git(self, *arguments: str, stdin: bytes = b"") -> bytes:
        return tools.run(["git", "--no-optional-locks", *arguments], "", stdin=stdin, cwd=self.root)

    def names(self, *arguments: str) -> list[str]:
        """The rows that a git command prints under `-z`."""
        return os.fsdecode(self.git(*arguments)).split("\0")[:-1]

    def find_commit(self, ref: str) -> str | None:
        command = ["git", "rev-parse", "--verify", "--quiet", "--end-of-options", f"{ref}^{{commit}}"]
        return tools.attempt(command, "", cwd=self.root).stdout.decode().strip() or None

    @cached_property
    def _tags(self) -> dict[str, str | None]:
        rows = os.fsdecode(self.git("for-each-ref", "--format=%(refname:strip=2) %(objectname)", "refs/tags"))
        return {row.split()[0]: row.split()[1] for row in rows.splitlines()}

    def tag_or_commit(self, ref: str) -> str | None:
        """The object that a tag or a hash names. None for a branch, and for what this clone lacks."""
        if ref in ("", "HEAD"):
            return None
        if ref not in self._tags and re.fullmatch("[0-9a-f]{7,64}", ref):
            self._tags[ref] = self.find_commit(ref)
        return self._tags.get(ref.removeprefix("refs/tags/"))

    @cached_property
    def _remote_names(self) -> set[str]:
        urls = os.fsdecode(self.git("remote", "-v")).split()
        return {_repository_name(url) for url in urls if ":" in url and not url.startswith("file:")}

    def may_be(self, url: str) -> bool:
        """Whether this may be a clone of `url`. Only the names are compared, which a fork or mirror keeps."""
        return not self._remote_names or _repository_name(url) in self._remote_names

    def commit(self, ref: str) -> str:
        if found := self.find_commit(ref):
            return found
        raise bad_input(ref, "git knows no such commit", "check the name, or fetch it")

    def merge_base(self, ref: str, other: str) -> str:
        found = tools.attempt(["git", "merge-base", self.commit(ref), self.commit(other)], "", cwd=self.root)
        if found.returncode:
            raise bad_input(ref, f"it shares no history with {other}", "fetch more of a shallow clone")
        return found.stdout.decode().strip()

    def changed(self, old: "Tree", new: "Tree") -> list[str]:
        if old.version == NOTHING:
            return list(new.files)
        sides = {INDEX: ["--cached", old.version], WORK_TREE: [old.version]}.get(new.version)
        command = ["diff-index", *sides] if sides else ["diff-tree", "-r", old.version, new.version]
        paths = self.names(command[0], "--name-only", "--no-renames", "-z", *command[1:], "--")
        return paths + new.untracked


def _repository_name(url: str) -> str:
    return re.split("[/:]", url.rstrip("/"))[-1].removesuffix(".git").lower()


class Tree:
    """The files of one version: a commit's hash, INDEX, WORK_TREE or NOTHING."""

    def __init__(self, repository: Repository, version: str) -> None:
        self.repository, self.version = repository, version

    @cached_property
    def untracked(self) -> list[str]:
        if self.version != WORK_TREE:
            return []
        return self.repository.names("ls-files", "-z", "--others", "--exclude-standard")

    @cached_property
    def files(self) -> dict[str, TreeFile]:
        """By path from the repository's root. Submodules are left out."""
        if self.version == NOTHING:
            return {}
        if self.version == WORK_TREE:
            paths = {
                path: Path(self.repository.root, path)
                for path in self.repository.names("ls-files", "-z") + self.untracked
            }
            return {
                name: TreeFile(is_link=path.is_symlink(), blob="")
                for name, path in paths.items()
                if path.is_symlink() or path.is_file()
            }
        listing = ("ls-files", "-z", "--stage") if self.version == INDEX else ("ls-tree", "-rz", self.version)
        # A row is `mode blob stage<tab>path` for the index, and `mode type blob<tab>path` for a commit.
        blob = 1 if self.version == INDEX else 2
        rows = (row.partition("\t") for row in self.repository.names(*listing))
        return {
            path: TreeFile(is_link=head[:6] == _LINK, blob=head.split()[blob])
            for head, _, path in rows
            if head[:6] != _SUBMODULE
        }

    @cached_property
    def submodules(self) -> set[str]:
        listing = self.read([".gitmodules"]).get(".gitmodules", b"")
        return set(re.findall(r"(?m)^\s*path *= *(.*\S)", os.fsdecode(listing)))

    def is_link(self, path: str) -> bool:
        return self.files[path].is_link

    def followed(self, paths: Iterable[str]) -> dict[str, str]:
        """Follows symbolic links. Maps each path to the regular file that has its content.

        A link to a directory gives a path for each file in that directory.
        """
        found: dict[str, str] = {}
        queue = {path: path for path in paths if path in self.files}
        for _ in range(_MOST_LINKS):
            links = {path: real for path, real in queue.items() if self.is_link(real)}
            found.update((path, real) for path, real in queue.items() if path not in links)
            targets, queue = self.read(links.values()), {}
            for path, link in links.items():
                target = posixpath.normpath(
                    posixpath.join(posixpath.dirname(link), os.fsdecode(targets[link]))
                )
                # A link to a directory above itself would never end.
                inside = () if link.startswith(f"{target}/") else self.files
                queue.update(
                    (path + real[len(target) :], real)
                    for real in inside
                    if f"{real}/".startswith(f"{target}/")
                )
        return found

    def export(self, files: Mapping[str, str], directory: str) -> None:
        """Write what `followed` gave into a scratch directory, unless it is there already."""
        missing = {path: real for path, real in files.items() if not Path(directory, path).exists()}
        contents = self.read(missing.values())
        for path, real in missing.items():
            Path(directory, path).parent.mkdir(parents=True, exist_ok=True)
            Path(directory, path).write_bytes(contents[real])

    def read(self, paths: Iterable[str]) -> dict[str, bytes]:
        """The content of those paths that exist. A link's content is its target."""
        present = [path for path in paths if path in self.files]
        if self.version == WORK_TREE:
            places = {path: os.path.join(self.repository.root, path) for path in present}
            return {
                p: os.fsencode(os.readlink(at)) if self.is_link(p) else read_file(at)
                for p, at in places.items()
            }
        blobs = self.repository.blobs
        if missing := list({self.files[path].blob for path in present} - blobs.keys()):
            output = self.repository.git(
                "cat-file", "--batch", "--buffer", stdin="\n".join([*missing, ""]).encode()
            )
            # For each blob, git prints a line that ends with its size, then its bytes and a newline.
            position = 0
            for blob in missing:
                start = output.index(b"\n", position) + 1
                size = output[position:start].split()[-1]
                if not size.isdigit():
                    raise bad_input(blob, "git lacks this object", "fetch the rest of a partial clone")
                blobs[blob] = output[start : start + int(size)]
                position = start + int(size) + 1
        return {path: blobs[self.files[path].blob] for path in present}
