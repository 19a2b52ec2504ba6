"""A set's live PodGroups and Workloads, and which of them its pods could still need."""

from typing import NamedTuple

from kubectl_lws import keys
from kubectl_lws.cluster.kube.api import Api
from kubectl_lws.cluster.kube.resources import known_resource
from kubectl_lws.cluster.observe.ownership import is_ours
from kubectl_lws.cluster.observe.snapshot import Snapshot
from kubectl_lws.model.gangs import PROVIDERS
from kubectl_lws.model.types import DisaggregatedSet
from kubectl_lws.objects import Obj, api_group, labels_of, name_of, without

_OUR_FIELDS = ("minResources", "priorityClassName")


class GangId(NamedTuple):
    """Two providers' PodGroups have the same kind and name, so the API group is needed too."""

    group: str
    kind: str
    name: str


class Stem(NamedTuple):
    """What the PodGroups `<lws>-<ordinal>-<key>` of all ordinals, and their Workload, have in common."""

    lws: str
    gang_key: str


def gang_id(obj: Obj) -> GangId:
    return GangId(group=api_group(obj), kind=obj["kind"], name=name_of(obj))


def stem_of(obj: Obj) -> Stem:
    rest, _, gang_key = name_of(obj).rpartition("-")
    without_ordinal, _, _ = rest.rpartition("-")
    return Stem(lws=without_ordinal if obj["kind"] == "PodGroup" else rest, gang_key=gang_key)


def live_gangs(api: Api, dset: DisaggregatedSet) -> dict[GangId, Obj]:
    """Of every provider that we may list, since the set may have changed its provider."""
    found: dict[GangId, Obj] = {}
    for name in sorted(PROVIDERS, key=lambda name: name != dset.options.gang):
        for kind in PROVIDERS[name].kinds:
            resource = known_resource(PROVIDERS[name].api_version, kind)
            absent = () if name == dset.options.gang else (403, 404)
            for obj in api.items(resource, dset.namespace, absent, labelSelector=f"{keys.NAME}={dset.name}"):
                if is_ours(obj, dset.name):
                    found.setdefault(gang_id(obj), obj)
    return found


def gang_spec(live: Obj, wanted: Obj) -> Obj:
    """The live spec with ours laid over it. The scheduler's own defaults stay."""
    if "minMember" not in wanted["spec"]:
        # Kubernetes's own kinds are immutable. Any change of ours gives them a new name instead.
        return dict(live["spec"])
    defaults = {"queue": "default"} if "queue" in live["spec"] else {}
    return {**without(live["spec"], *_OUR_FIELDS), **defaults, **wanted["spec"]}


def pinned_stems(snapshot: Snapshot) -> set[Stem]:
    """The stems that a group under a pin would need if it restarted."""
    stems = {Stem(lws=pod.lws, gang_key=pod.gang_key) for pod in snapshot.pods if pod.gang_key}
    for live in snapshot.lws.values():
        template = live.spec["leaderWorkerTemplate"]["workerTemplate"]
        stems.add(Stem(lws=live.name, gang_key=labels_of(template).get(keys.GANG_KEY, "")))
    return stems
