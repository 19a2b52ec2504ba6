"""A set's live PodGroups and Workloads, how they differ from the render, and which are still needed."""

from typing import NamedTuple

from kubectl_lws import keys
from kubectl_lws.cluster.kube.api import Api
from kubectl_lws.cluster.kube.resources import known_resource
from kubectl_lws.cluster.observe.lws import LiveLws
from kubectl_lws.cluster.observe.ownership import is_ours
from kubectl_lws.cluster.observe.snapshot import Snapshot
from kubectl_lws.model.gangs import PROVIDERS
from kubectl_lws.model.types import DisaggregatedSet
from kubectl_lws.model.volcano import pod_group_annotations, queue_of
from kubectl_lws.objects import Obj, annotations_of, api_group, labels_of, name_of, without

# Volcano's CRD default. Its webhook then replaces it with the namespace's queue, if there is one.
DEFAULT_QUEUE = "default"
# Volcano's scheduler writes this on each PodGroup. It does not come from the role.
_SCHEDULERS_NOTE = f"{keys.VOLCANO_PREFIX}job-allocated-hypernode"


class GangId(NamedTuple):
    """Two providers' PodGroups have the same kind and name, so the API group is needed too."""

    group: str
    kind: str
    name: str


class Stem(NamedTuple):
    """The parts of the name `<lws>-<ordinal>-<key>` that an LWS's PodGroups and their Workload share."""

    lws: str
    gang_key: str


def gang_id(obj: Obj) -> GangId:
    return GangId(group=api_group(obj), kind=obj["kind"], name=name_of(obj))


def stem_of(obj: Obj) -> Stem:
    rest, _, gang_key = name_of(obj).rpartition("-")
    without_ordinal, _, _ = rest.rpartition("-")
    return Stem(lws=without_ordinal if obj["kind"] == "PodGroup" else rest, gang_key=gang_key)


def ordinal_of(pod_group: Obj) -> int | None:
    stem = stem_of(pod_group)
    ordinal = name_of(pod_group).removeprefix(f"{stem.lws}-").removesuffix(f"-{stem.gang_key}")
    return int(ordinal) if ordinal.isdecimal() else None


def is_volcano(obj: Obj) -> bool:
    return bool(obj["apiVersion"] == PROVIDERS["volcano"].api_version)


def live_gangs(api: Api, dset: DisaggregatedSet) -> dict[GangId, Obj]:
    """Lists the objects of every provider that RBAC allows, since the set may have changed its provider."""
    found: dict[GangId, Obj] = {}
    for name in sorted(PROVIDERS, key=lambda name: name != dset.options.gang):
        for kind in PROVIDERS[name].kinds:
            resource = known_resource(PROVIDERS[name].api_version, kind)
            absent = () if name == dset.options.gang else (403, 404)
            for obj in api.items(resource, dset.namespace, absent, labelSelector=f"{keys.NAME}={dset.name}"):
                if is_ours(obj, dset.name):
                    found.setdefault(gang_id(obj), obj)
    return found


def gang_changes(live: Obj, wanted: Obj, lws: LiveLws | None) -> Obj:
    """The fields of a live spec that must change, except `minResources`. Server defaults are kept."""
    if "minMember" not in wanted["spec"]:
        # Kubernetes's own kinds are immutable. Any change of ours gives them a new name instead.
        return {}
    ours = without(wanted["spec"], "minResources")
    if ours.get("queue", DEFAULT_QUEUE) == DEFAULT_QUEUE:
        # Until the LWS is updated, it has the annotation from which an earlier render took the queue.
        earlier = queue_of(lws.spec, annotations_of(lws.obj)) if lws else None
        was_ours = earlier and earlier == live["spec"].get("queue")
        ours = {**ours, "queue": DEFAULT_QUEUE} if was_ours else without(ours, "queue")
    return {field: value for field, value in ours.items() if live["spec"].get(field) != value}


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


def pinned_stems(snapshot: Snapshot) -> set[Stem]:
    """The PodGroups that pinned groups would need if they restarted."""
    stems = {Stem(lws=pod.lws, gang_key=pod.gang_key) for pod in snapshot.pods if pod.gang_key}
    for live in snapshot.lws.values():
        template = live.spec["leaderWorkerTemplate"]["workerTemplate"]
        stems.add(Stem(lws=live.name, gang_key=labels_of(template).get(keys.GANG_KEY, "")))
    return stems
