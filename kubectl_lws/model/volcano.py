"""What a Volcano PodGroup takes from a role. Users write it on the role, as LWS's own provider wants it, or
on a pod template, as Volcano's controller does."""

from kubectl_lws import keys
from kubectl_lws.manifests.findings import Spot
from kubectl_lws.model.types import Role, pod_templates
from kubectl_lws.objects import Obj, annotations_of, labels_of
from kubectl_lws.text import shorten


def _settings(spec: Obj, annotations: dict[str, str]) -> dict[str, str]:
    """The role's come before the leader's, and those before the workers'."""
    places = [annotations, *map(annotations_of, pod_templates(spec).values())]
    return {
        key: value
        for place in reversed(places)
        for key, value in place.items()
        if value and (key == keys.VOLCANO_QUEUE or key.startswith(keys.VOLCANO_PREFIX))
    }


def queue_of(spec: Obj, annotations: dict[str, str]) -> str:
    """Of an LWS's or a role's spec and annotations. Empty for Volcano's default."""
    return _settings(spec, annotations).get(keys.VOLCANO_QUEUE, "")


def pod_group_annotations(spec: Obj, annotations: dict[str, str]) -> dict[str, str]:
    return {key: value for key, value in _settings(spec, annotations).items() if key != keys.VOLCANO_QUEUE}


def check_volcano(role: Role, spot: Spot) -> None:
    chosen = _settings(role.spec, role.annotations)
    labelled = [(role.labels, spot.at("metadata", "labels"))]
    for field, template in pod_templates(role.spec).items():
        where = spot.at("spec", "leaderWorkerTemplate", field, "metadata")
        labelled.append((labels_of(template), where.at("labels")))
        for key, value in annotations_of(template).items():
            if chosen.get(key, value) != value:
                cause = f"a group has one PodGroup, which takes '{shorten(chosen[key])}' instead"
                where.at("annotations", key).warn(cause, "give the role and its templates the same value")
    for labels, where in labelled:
        for key in (keys.VOLCANO_QUEUE, f"{keys.VOLCANO_PREFIX}queue-name"):
            if labels.get(key) and labels[key] != chosen.get(keys.VOLCANO_QUEUE):
                fix = f"write the annotation {keys.VOLCANO_QUEUE} on the role"
                where.at(key).warn("a label does not choose the PodGroup's queue", fix)
