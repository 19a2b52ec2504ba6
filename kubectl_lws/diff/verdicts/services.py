"""Finds the Services and InferencePools that a change leaves without a pod."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from kubectl_lws import keys
from kubectl_lws.errors import Problem
from kubectl_lws.manifests.findings import Findings
from kubectl_lws.model.label_selectors import Requirement, requirements_of
from kubectl_lws.model.parsing.parse import is_lws
from kubectl_lws.objects import Obj, dig, identity, mapping_at, name_of, namespace_of, without
from kubectl_lws.render.core import Item
from kubectl_lws.text import shorten

SELECTING_KINDS = ("Service", "InferencePool")


class _PodLabels(NamedTuple):
    owner: Obj
    labels: dict[str, str]
    # The prefixes of further labels, whose values the input does not show.
    unknown: tuple[str, ...]


def service_warnings(old: list[Item], new: list[Item], namespace: str) -> list[Problem]:
    """A selector that never had to do with an LWS may be for pods from elsewhere, and gets no warning."""
    findings = Findings()
    services = [item for item in new if _selector(item.obj)]
    earlier = {identity(item.obj, namespace): item.obj for item in old if _selector(item.obj)}
    before, after = (list(_pods(side)) if services else [] for side in (old, new))
    for service, _, document in services:
        if any(_selected(service, after)):
            continue
        was = earlier.get(identity(service, namespace))
        lost = next(filter(is_lws, _selected(was, before)), None) if was else None
        is_edited = not was or _selector(was) != _selector(service)
        ours = (keys.LWS_PREFIX, f"{keys.SET_GROUP}/")
        if lost or (is_edited and any(each.key.startswith(ours) for each in _selector(service))):
            cause = (
                f"after this change {service['kind']} {shorten(name_of(service))} selects no pod of the input"
            )
            findings.at(document).at("spec", "selector").warn(
                f"{cause}, where it had those of {shorten(name_of(lost))}" if lost else cause,
                "select labels that the new pods have, or remove it",
            )
    return findings.settle()


def _selector(obj: Obj) -> list[Requirement]:
    return requirements_of(dig(obj, "spec", "selector")) if obj["kind"] in SELECTING_KINDS else []


def _selected(service: Obj, pods: list[_PodLabels]) -> Iterator[Obj]:
    """The owners of the pods that it may select."""
    selector = _selector(service)
    for owner, labels, unknown in pods:
        known = (each for each in selector if each.key in labels or not each.key.startswith(unknown))
        if (
            all(each.holds(labels) for each in known)
            and len({*map(namespace_of, (service, owner))} - {""}) < 2
        ):
            yield owner


def _pods(items: Iterable[Item]) -> Iterator[_PodLabels]:
    for obj, dset, _ in items:
        if not is_lws(obj):
            template = obj if obj["kind"] == "Pod" else dig(obj, "spec", "template")
            if labels := mapping_at(template, "metadata", "labels"):
                yield _PodLabels(obj, labels, tuple(set(keys.LATE_LABELS) - {keys.LWS_PREFIX}))
            continue
        group = dig(obj, "spec", "leaderWorkerTemplate")
        templates = {"0": dig(group, "leaderTemplate") or dig(group, "workerTemplate")}
        if dig(group, "size") not in (None, 1):
            templates["1"] = dig(group, "workerTemplate")
        for index, template in templates.items():
            written = mapping_at(template, "metadata", "labels")
            labels = {**written, keys.LWS_NAME: name_of(obj), keys.WORKER_INDEX: index}
            yield _PodLabels(obj, labels, keys.LATE_LABELS)
            if dset and dset.has_pin:
                # The pinned groups keep an earlier revision.
                yield _PodLabels(obj, without(labels, keys.REVISION), (*keys.LATE_LABELS, keys.REVISION))
