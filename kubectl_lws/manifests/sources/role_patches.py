"""Finds the kustomize patches that do not do to a set what they seem to.

One wipes the roles, since kustomize replaces a list that it does not know. One that targets an LWS matches
nothing, since the set is rendered only after the build.
"""

import os
from collections.abc import Iterator
from typing import Any

from kubectl_lws import keys
from kubectl_lws.errors import Problem
from kubectl_lws.manifests.document import Document
from kubectl_lws.manifests.findings import PATCH_MISSES_SET, Advice, Findings
from kubectl_lws.manifests.sources.files import kustomization_in, read_file
from kubectl_lws.manifests.yaml.reader import Reader, first_document
from kubectl_lws.objects import Obj, by_name, dig, list_at, name_of
from kubectl_lws.text import series, shorten

_FIX = (
    "to merge roles by name, add plugins/kustomize/component from the kubectl-lws repository to `components`"
)


def check_patches(directory: str, name: str, built: list[Document], findings: Findings) -> None:
    """`built` is the output of the kustomization in `directory`, for which `name` stands in messages."""
    finder = _PatchFinder()
    finder.visit(directory)

    def place(path: str) -> str:
        return os.path.normpath(f"{name}/{os.path.relpath(path, directory)}")

    for path, cause in finder.causes.items():
        findings.add(Problem(place(path), "spec.roles", cause, _FIX, "warning"))
    kinds = {document.data["kind"] for document in built}
    if keys.SET_KIND in kinds and keys.LWS_KIND not in kinds:
        cause = f"this targets a {keys.LWS_KIND}, and kustomize sees only the set, so it changes nothing"
        fix = f"target the {keys.SET_KIND}, where the first role's fields are under /spec/roles/0/spec"
        for path, field in finder.lws_targets:
            findings.add_advice(Advice(PATCH_MISSES_SET, place(path), field, cause, fix))


class _PatchFinder:
    """Walks kustomizations in kustomize's order: resources, components, and then patches."""

    def __init__(self) -> None:
        self.causes: dict[str, str] = {}
        # Each kustomization's file, with the field that targets an LWS.
        self.lws_targets: list[tuple[str, str]] = []
        self._resources: list[str] = []
        self._seen: set[str] = set()
        self._has_schema = False

    def visit(self, directory: str) -> None:
        file = kustomization_in(directory)
        if file is None or os.path.realpath(file) in self._seen:
            return
        self._seen.add(os.path.realpath(file))
        data = first_document(read_file(file))
        self._has_schema |= bool(dig(data, "openapi", "path"))
        for field in ("resources", "bases", "components"):
            for path in (os.path.join(directory, str(entry)) for entry in list_at(data, field)):
                if os.path.isfile(path):
                    self._resources.append(path)
                self.visit(path)
                # A remote component may be ours.
                self._has_schema |= field == "components" and not os.path.exists(path)
        for field in ("patches", "patchesJson6902", "replacements"):
            for index, entry in enumerate(list_at(data, field)):
                targets = [dig(entry, "target"), *(dig(each, "select") for each in list_at(entry, "targets"))]
                if any(dig(target, "kind") == keys.LWS_KIND for target in targets):
                    self.lws_targets.append((file, f"{field}[{index}]"))
        entries = [*list_at(data, "patches"), *list_at(data, "patchesStrategicMerge")]
        for entry in () if self._has_schema else entries:
            text = str(entry if isinstance(entry, str) else dig(entry, "path") or dig(entry, "patch"))
            path = os.path.join(directory, text)
            in_file = os.path.isfile(path)
            for patch in _sets_in(read_file(path) if in_file else text.encode(errors="replace")):
                if cause := self._loss(patch):
                    self.causes[path if in_file else file] = cause

    def _loss(self, patch: Obj) -> str:
        if not (roles := _roles(patch)):
            return ""
        sets = [dset for path in self._resources for dset in _sets_in(read_file(path))]
        targets = [dset for dset in sets if name_of(dset) == name_of(patch)] or sets[:1]
        if lost := [name for dset in targets for name in _roles(dset) if name not in roles]:
            return f"this patch replaces all roles, which removes {series(dict.fromkeys(lost))}"
        omitted = {
            name: fields
            for dset in targets
            for name, role in _roles(dset).items()
            if (fields := list(_omitted(role, roles[name])))
        }
        worker = ("spec", "leaderWorkerTemplate", "workerTemplate", "spec", "containers")
        # The set itself may be out of sight, in a remote base.
        if partial := [name for name, role in roles.items() if not dig(role, *worker)]:
            return f"this patch replaces all of {series(partial)}, with the template"
        lacking = shorten(series(dict.fromkeys(field for each in omitted.values() for field in each)), 120)
        return f"this patch replaces all of {series(omitted)}, which removes {lacking}" if omitted else ""


def _omitted(base: Any, patch: Any) -> Iterator[str]:
    """The names of the fields and list items that a merge would have kept."""
    if isinstance(base, list) and isinstance(patch, list) and all(dig(item, "name") for item in base):
        base, patch = by_name(base), by_name(patch)
    if isinstance(base, dict) and isinstance(patch, dict):
        for key, value in base.items():
            yield from _omitted(value, patch[key]) if key in patch else (str(key),)


def _sets_in(content: bytes) -> Iterator[Obj]:
    parts = Reader().parts(content, "") if keys.SET_KIND.encode() in content else ()
    return (part.data for part in parts if dig(part.data, "kind") == keys.SET_KIND)


def _roles(dset: Obj) -> Obj:
    return by_name(list_at(dset, "spec", "roles"))
