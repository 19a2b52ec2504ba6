"""Keeps the `volcano.sh/` annotations of a live PodGroup in line with its role's."""

from kubectl_lws import keys
from kubectl_lws.cluster.observe.lws import LiveLws
from kubectl_lws.cluster.observe.pod_groups import is_volcano
from kubectl_lws.model.volcano import pod_group_annotations
from kubectl_lws.objects import Obj, annotations_of

# Volcano's scheduler writes this on each PodGroup. It does not come from the role.
_SCHEDULERS_NOTE = f"{keys.VOLCANO_PREFIX}job-allocated-hypernode"


def volcano_annotations(pod_group: Obj) -> dict[str, str]:
    return {
        key: value
        for key, value in annotations_of(pod_group).items()
        if key.startswith(keys.VOLCANO_PREFIX) and key != _SCHEDULERS_NOTE
    }


def annotation_changes(live: Obj, wanted: Obj, lws: LiveLws | None) -> dict[str, str | None]:
    """None removes a key that an earlier render copied. The LWS, not yet updated, shows which those are."""
    present, rendered = annotations_of(live), volcano_annotations(wanted)
    earlier = pod_group_annotations(lws.spec, annotations_of(lws.obj)) if lws and is_volcano(live) else {}
    return {
        **{key: None for key in earlier if key in present and key not in rendered},
        **{key: value for key, value in rendered.items() if present.get(key) != value},
    }
