"""What a Volcano PodGroup takes from a role. Users write it on the role, as LWS's own provider wants it, or
on a pod template, as Volcano's controller does."""

from kubectl_lws import keys
from kubectl_lws.model.types import pod_templates
from kubectl_lws.objects import Obj, annotations_of


def volcano_settings(spec: Obj, annotations: dict[str, str]) -> dict[str, str]:
    """Volcano's annotations. The role's win over the leader's, and those over the workers'."""
    places = [annotations, *map(annotations_of, pod_templates(spec).values())]
    return {
        key: value
        for place in reversed(places)
        for key, value in place.items()
        if value and (key == keys.VOLCANO_QUEUE or key.startswith(keys.VOLCANO_PREFIX))
    }


def queue_of(spec: Obj, annotations: dict[str, str]) -> str:
    """The Volcano queue of an LWS or a role. Empty for Volcano's default."""
    return volcano_settings(spec, annotations).get(keys.VOLCANO_QUEUE, "")


def pod_group_annotations(spec: Obj, annotations: dict[str, str]) -> dict[str, str]:
    return {
        key: value for key, value in volcano_settings(spec, annotations).items() if key != keys.VOLCANO_QUEUE
    }
