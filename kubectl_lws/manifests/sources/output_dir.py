"""`--output-dir`: one file for each object. Only a file that starts with our header is ever changed."""

import os
import re
import shutil
import tempfile
from hashlib import sha256
from pathlib import Path

from kubectl_lws.errors import bad_input
from kubectl_lws.manifests.yaml.writer import document_yaml
from kubectl_lws.objects import Obj, api_group, name_of, namespace_of

# The header names its file, so that a user's copy under another name is never taken for ours.
_HEADER = "# Written by kubectl lws render as {}. Edits are overwritten.\n"

# By file name, the new content, or None for a file whose object is no longer rendered.
Changes = dict[str, bytes | None]


def pending_changes(directory: str, objects: list[Obj]) -> Changes:
    wanted = _files(objects)
    try:
        present = (
            {path.name: path for path in Path(directory).iterdir()} if os.path.lexists(directory) else {}
        )
        ours = {name: text for name, path in present.items() if (text := _own_content(path)) is not None}
    except OSError as error:
        raise bad_input(
            directory, f"cannot read it: {error.strerror}", "choose another --output-dir"
        ) from None
    for name in sorted(wanted.keys() & present.keys() - ours.keys()):
        raise bad_input(str(present[name]), "kubectl lws did not write this file", "move it out of the way")
    changes: Changes = {name: content for name, content in wanted.items() if ours.get(name) != content}
    return dict(sorted({**changes, **dict.fromkeys(ours.keys() - wanted.keys())}.items()))


def _files(objects: list[Obj]) -> dict[str, bytes]:
    """Named `<namespace>_<kind>_<name>.yaml`, with a hash added where that is unsafe or taken."""
    files: dict[str, bytes] = {}
    for obj in objects:
        text = document_yaml(obj)
        parts = (namespace_of(obj), obj["kind"].lower(), name_of(obj))
        stem = "_".join(filter(None, parts))
        safe = re.sub(r"[^a-z0-9_.-]|^[.-]", "-", stem)[:200]
        if safe != stem or not name_of(obj) or f"{safe}.yaml" in files:
            unique = f"{api_group(obj)}/{stem}" if name_of(obj) else f"{len(files)}{text}"
            safe += f"-{sha256(unique.encode()).hexdigest()[:8]}"
        name = f"{safe}.yaml"
        files[name] = (_HEADER.format(name) + text).encode()
    return files


def _own_content(path: Path) -> bytes | None:
    if path.suffix != ".yaml" or path.is_symlink() or not path.is_file():
        return None
    content = path.read_bytes().replace(b"\r\n", b"\n")
    return content if content.startswith(os.fsencode(_HEADER.format(path.name))) else None


def write_changes(directory: str, changes: Changes) -> None:
    """Make every change, or none."""
    root = Path(directory)
    created = [path for path in (root, *root.parents) if not path.exists()]
    try:
        root.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=root, prefix=".kubectl-lws-") as staging:
            _swap(root, Path(staging), changes)
    except BaseException as error:
        if created:
            shutil.rmtree(created[-1], ignore_errors=True)
        if isinstance(error, OSError):
            raise bad_input(
                directory, f"cannot write there: {error.strerror}", "nothing was changed"
            ) from None
        raise


def _swap(root: Path, staging: Path, changes: Changes) -> None:
    """Write the new files aside, then move them in and the old ones out. A failure moves all back."""
    moves = []
    for name, content in changes.items():
        if (root / name).exists():
            moves.append((root / name, staging / f"{name}.old"))
        if content is not None:
            (staging / name).write_bytes(content)
            moves.append((staging / name, root / name))
    done = []
    try:
        for source, target in moves:
            source.replace(target)
            done.append((source, target))
    except BaseException:
        for source, target in reversed(done):
            target.replace(source)
        raise
