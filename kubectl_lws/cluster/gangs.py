"""PodGroups at run time: made before their pods, and deleted only once no pod names them."""

from kubectl_lws import keys
from kubectl_lws.cluster.kube.api import Api, Resource, Stale
from kubectl_lws.cluster.live import LiveLws, is_ours
from kubectl_lws.cluster.observer import Snapshot
from kubectl_lws.cluster.ownership import set_owner
from kubectl_lws.model.gangs import PROVIDERS
from kubectl_lws.model.types import DisaggregatedSet, Role
from kubectl_lws.objects import Obj, dig, labels_of, manifest, name_of, put, without
from kubectl_lws.render.gangs import render_gangs
from kubectl_lws.render.waves import mark_own

_OUR_FIELDS = ("minResources", "priorityClassName")


def resource_of(obj: Obj) -> Resource:
    return Resource(obj["apiVersion"], keys.plural(obj["kind"]))


def gang_id(obj: Obj) -> tuple[str, str, str]:
    return obj["apiVersion"].partition("/")[0], obj["kind"], name_of(obj)


def live_gangs(api: Api, dset: DisaggregatedSet) -> dict[tuple[str, str, str], Obj]:
    """Of every provider that we may list, since the set may have changed its provider."""
    found: dict[tuple[str, str, str], Obj] = {}
    for name, provider in sorted(PROVIDERS.items(), key=lambda entry: entry[0] != dset.options.gang):
        for kind in provider.kinds:
            resource = Resource(provider.api_version, keys.plural(kind))
            absent = () if name == dset.options.gang else (403, 404)
            for obj in api.items(resource, dset.namespace, absent, labelSelector=f"{keys.NAME}={dset.name}"):
                if is_ours(obj, dset.name):
                    found.setdefault(gang_id(obj), obj)
    return found


def gang_spec(live: Obj, wanted: Obj) -> Obj:
    """The live spec with ours laid over it. The scheduler's own defaults stay."""
    if "minMember" not in wanted["spec"]:
        # Kubernetes's own kinds are immutable, and their key covers all that we set.
        return dict(live["spec"])
    defaults = {"queue": "default"} if "queue" in live["spec"] else {}
    return {**without(live["spec"], *_OUR_FIELDS), **defaults, **wanted["spec"]}


def pinned_stems(snapshot: Snapshot) -> set[tuple[str, str]]:
    """The LWS and key of every gang that a running or held group could need again."""
    stems = {(pod.lws, pod.gang_key) for pod in snapshot.pods if pod.gang_key}
    for live in snapshot.lws.values():
        template = live.spec["leaderWorkerTemplate"]["workerTemplate"]
        stems.add((live.name, labels_of(template).get(keys.GANG_KEY, "")))
    return stems


def stem_of(obj: Obj) -> tuple[str, str]:
    rest, _, key = name_of(obj).rpartition("-")
    return rest.rpartition("-")[0] if obj["kind"] == "PodGroup" else rest, key


class Gangs:
    def __init__(self, api: Api, dset: DisaggregatedSet, owner: Obj | None) -> None:
        self.api, self.dset, self.owner = api, dset, owner
        self._live = live_gangs(api, dset)
        self._covered: dict[tuple[int, str], int] = {}

    def provide(self, slice_index: int, role: Role, ordinals: int = 0) -> None:
        """The role's rendered gangs, and more where a bootstrap group needs an ordinal beyond them."""
        if self._covered.get((slice_index, role.name), -1) < ordinals:
            for wanted in render_gangs(self.dset, slice_index, role, ordinals):
                self._ensure(wanted)
            self._covered[slice_index, role.name] = max(ordinals, role.ordinals())

    def has(self, pod_group: str | None) -> bool:
        return any(name == pod_group for _, _, name in self._live)

    def extend_old(self, live: LiveLws, ordinals: int) -> None:
        """Old groups that a raised pin adds get copies of their revision's PodGroups."""
        patterns = {stem_of(obj): obj for obj in self._live.values() if obj["kind"] == "PodGroup"}
        for key in {pod.gang_key for pod in live.pods if (live.name, pod.gang_key) in patterns}:
            pattern = patterns[live.name, key]
            for ordinal in range(ordinals):
                copy = manifest(
                    pattern["apiVersion"],
                    "PodGroup",
                    f"{live.name}-{ordinal}-{key}",
                    self.dset.namespace,
                    labels_of(pattern),
                )
                if gang_id(copy) not in self._live:
                    self._ensure({**copy, "spec": without(pattern["spec"], "priority")})

    def _ensure(self, wanted: Obj) -> None:
        resource, live = resource_of(wanted), self._live.get(gang_id(wanted))
        try:
            if live is None:
                if self.owner:
                    wanted = put(mark_own(wanted, self.dset), ("metadata", "ownerReferences"), [self.owner])
                self._live[gang_id(wanted)] = self.api.create(resource, self.dset.namespace, wanted)
            elif (spec := gang_spec(live, wanted)) != live["spec"]:
                test = {"op": "test", "path": "/metadata/uid", "value": live["metadata"]["uid"]}
                operations = [test, {"op": "replace", "path": "/spec", "value": spec}]
                self._live[gang_id(wanted)] = self.api.patch(
                    resource, self.dset.namespace, name_of(wanted), "json", operations
                )
        except Stale:
            self._live = live_gangs(self.api, self.dset)
            raise

    def prune(self, snapshot: Snapshot, rendered: list[Obj], *, pinned: bool) -> None:
        wanted = {gang_id(obj) for obj in rendered}
        wanted_names = {name_of(obj) for obj in rendered}
        named = {pod.pod_group for pod in snapshot.pods}
        self._live = live_gangs(self.api, self.dset)
        in_use = {stem_of(obj) for obj in self._live.values() if name_of(obj) in named}
        stems = pinned_stems(snapshot) - {stem_of(obj) for obj in rendered} if pinned else set()
        for key, obj in sorted(self._live.items(), key=lambda entry: entry[1]["kind"]):
            # Two providers' PodGroups have the same names, so only a pin can keep the other's.
            foreign = key[2] in wanted_names and not pinned
            needed = stem_of(obj) in stems or (
                name_of(obj) in named if key[1] == "PodGroup" else stem_of(obj) in in_use
            )
            if key in wanted:
                set_owner(self.api, resource_of(obj), obj, self.dset.name, None)
            elif needed and not foreign:
                if self.owner:
                    set_owner(self.api, resource_of(obj), obj, self.dset.name, self.owner)
            elif not dig(obj, "metadata", "deletionTimestamp"):
                self.api.delete(
                    resource_of(obj), self.dset.namespace, key[2], obj["metadata"]["uid"], "Background"
                )
