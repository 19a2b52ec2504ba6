"""Finds the selectors that lose a role's pods, because rendering overwrites the label `app`, or a rollout
renames an imported LWS."""

from collections.abc import Iterator

from kubectl_lws import keys
from kubectl_lws.fast_typing import Any, NamedTuple
from kubectl_lws.manifests.document import Document
from kubectl_lws.manifests.findings import Findings, Spot
from kubectl_lws.model.label_selectors import Requirement, requirements_of, selects
from kubectl_lws.model.options import SIDE_BY_SIDE
from kubectl_lws.model.types import DisaggregatedSet, Role, pod_templates
from kubectl_lws.objects import Obj, Path, dig, labels_of, list_at, name_of, namespace_of
from kubectl_lws.text import series, shorten

# By kind: the field of its spec that selects pods.
_FIELDS = {
    **dict.fromkeys(("Service", "PodDisruptionBudget", "InferencePool"), "selector"),
    **dict.fromkeys(("PodMonitor", "PodMonitoring"), "selector"),
    "NetworkPolicy": "podSelector",
}
# A template says nothing about these labels.
_ADDED_LATER = (*keys.LATE_LABELS, f"{keys.SET_GROUP}/")


class _Pods(NamedTuple):
    dset: DisaggregatedSet
    role: Role
    # As written.
    labels: dict[str, str]


def check_selectors(
    documents: list[Document], sets: list[DisaggregatedSet], findings: Findings, namespace: str
) -> None:
    _check_imported_names(documents, sets, findings, namespace)
    by_app: dict[str, list[_Pods]] = {}
    for dset in (dset for dset in sets if not dset.was_plain):
        for role in dset.parents:
            for labels in map(labels_of, pod_templates(role.spec).values()):
                if keys.APP in labels:
                    by_app.setdefault(labels[keys.APP], []).append(_Pods(dset=dset, role=role, labels=labels))
    for document in documents if by_app else ():
        obj = document.data
        space = namespace_of(obj) or namespace
        # A monitor may look into other namespaces.
        anywhere = not space or dig(obj, "spec", "namespaceSelector")
        for path, selector in _selectors(obj):
            requirements = requirements_of(selector)
            apps = [app for each in requirements if each.key == keys.APP for app in each.values]
            lost = [
                pods
                for app in apps
                for pods in by_app.get(app, ())
                if (anywhere or pods.dset.namespace in ("", space)) and _loses(requirements, pods)
            ]
            if lost:
                _warn(findings.at(document).at(*path), lost)


def _check_imported_names(
    documents: list[Document], sets: list[DisaggregatedSet], findings: Findings, namespace: str
) -> None:
    renamed = {
        (dset.namespace, name): role
        for dset in sets
        if dset.imported and dset.strategy == SIDE_BY_SIDE
        for role, name in dset.imported.names.items()
    }
    for document in documents if renamed else ():
        space = namespace_of(document.data) or namespace
        for path, selector in _selectors(document.data):
            requirements = requirements_of(selector)
            names = (name for each in requirements if each.key == keys.LWS_NAME for name in each.values)
            if name := next((name for name in names if (space, name) in renamed), None):
                findings.at(document).at(*path).warn(
                    f"this selects the pods of {name} by that name, which a side-by-side rollout changes",
                    "select a label of your own that the pod templates have",
                )


def _selectors(obj: Obj) -> Iterator[tuple[Path, Any]]:
    if field := _FIELDS.get(obj["kind"]):
        yield ("spec", field), dig(obj, "spec", field)
    elif obj["kind"] == keys.SET_KIND:
        for index, role in enumerate(list_at(obj, "spec", "roles")):
            for template in ("leaderTemplate", "workerTemplate"):
                for field in ("affinity", "topologySpreadConstraints"):
                    path = ("spec", "leaderWorkerTemplate", template, "spec", field)
                    yield from _label_selectors(dig(role, *path), ("spec", "roles", index, *path))


def _label_selectors(value: Any, path: Path) -> Iterator[tuple[Path, Any]]:
    if path[-1] == "labelSelector":
        yield path, value
    elif isinstance(value, dict | list):
        for step, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _label_selectors(item, (*path, step))


def _loses(requirements: list[Requirement], pods: _Pods) -> bool:
    dset, role = pods.dset, pods.role
    written = {**pods.labels, keys.NAME: dset.name}
    known = [each for each in requirements if each.key in written or not each.key.startswith(_ADDED_LATER)]
    rendered = ({**written, keys.APP: f"{dset.name}-{index}-{role.parent}"} for index in range(dset.slices))
    return selects(known, written) and not any(selects(known, labels) for labels in rendered)


def _warn(spot: Spot, lost: list[_Pods]) -> None:
    obj, first = spot.document.data, lost[0]
    roles = series(dict.fromkeys(pods.role.parent for pods in lost if pods.dset is first.dset), "or")
    subject = "this" if obj["kind"] == keys.SET_KIND else f"{obj['kind']} {shorten(name_of(obj))}"
    spot.warn(
        f"{subject} selects no pod of {roles}: their label app: {first.labels[keys.APP]} "
        f"is overwritten, as with app: {first.dset.name}-0-{first.role.parent}",
        f"select {keys.NAME}: {first.dset.name}, or a label of your own",
    )
