"""Finds the changed ConfigMaps and Secrets in plain files, and the files whose pods may use them.

Nothing says which plain files are applied together, so the directories decide. `prod/config/settings.yaml`
counts for `prod/llm.yaml` and not for `dev/llm.yaml`. A nearer ConfigMap of the same name takes its place.
"""

import posixpath
from collections.abc import Iterable, Mapping

from kubectl_lws.diff.fields import same
from kubectl_lws.diff.report import Change, object_changes
from kubectl_lws.manifests.sources.layout import Layout, mentions, mentions_workload, objects_in
from kubectl_lws.model.mounts import CONFIG_KINDS, config_of, named_configs
from kubectl_lws.model.parsing.parse import is_lws, is_set
from kubectl_lws.objects import Obj, namespace_of


def changed_configs(old: Layout, new: Layout, paths: list[str], namespace: str) -> list[Change]:
    before, after = (_configs(layout.tree.read(filter(layout.is_plain, paths))) for layout in (old, new))
    changes = [
        change._replace(source=path)
        for path in sorted({*before, *after})
        for change in object_changes(before.get(path, []), after.get(path, []), namespace)
    ]
    gone = [change for change in changes if change.action == "delete"]
    result = [change for change in changes if change.action == "update"]
    for change in (change for change in changes if change.action == "create"):
        # It may only have moved to another file.
        candidates = [each for each in gone if _identity(each.obj) == _identity(change.obj)]
        candidates.sort(key=lambda each: (same(each.old, change.new), _closeness(each.source, change.source)))
        if candidates:
            gone.remove(candidates[-1])
        result.append(change._replace(old=candidates[-1].old) if candidates else change)
    return [change for change in (*result, *gone) if change.differs]


def by_user(layout: Layout, changes: list[Change]) -> dict[str, list[Change]]:
    """For each plain file with a set or an LWS, those of `changes` that its pods will see."""

    users: dict[str, list[Change]] = {}
    for change in changes:
        config, space = config_of(change.obj), namespace_of(change.obj)
        files = layout.manifests_with(config.name) if config else {}
        near = {
            path: [obj for obj in objects_in(files[path]) if not space or namespace_of(obj) in ("", space)]
            for path in filter(layout.is_plain, files)
            if mentions_workload(files[path]) or _has_configs(files[path])
        }
        namesakes = [path for path in near if path != change.source and config in map(config_of, near[path])]
        closeness = {
            path: _closeness(path, change.source)
            for path in near
            if config in named_configs([obj.get("spec") for obj in near[path] if is_set(obj) or is_lws(obj)])
        }
        # Even if pods in the same file use it, it also counts for the other files of that directory.
        best = min(max(closeness.values(), default=0), change.source.count("/"))
        for path, steps in closeness.items():
            if steps >= best and all(_closeness(path, other) <= steps for other in namesakes):
                users.setdefault(path, []).append(change)
    return users


def _configs(files: Mapping[str, bytes]) -> dict[str, list[Obj]]:
    return {
        path: list(filter(config_of, objects_in(content)))
        for path, content in files.items()
        if _has_configs(content)
    }


def _has_configs(content: bytes) -> bool:
    return any(mentions(content, kind) for kind in CONFIG_KINDS)


def _identity(obj: Obj) -> Iterable[object]:
    return obj["kind"], namespace_of(obj), config_of(obj)


def _closeness(path: str, other: str) -> int:
    """How many leading parts the two paths share."""
    common = posixpath.commonpath([path, other])
    return len(common.split("/")) if common else 0
