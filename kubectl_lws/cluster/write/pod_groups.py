"""PodGroups and Workloads: made before their pods, and deleted only once no pod names them."""

from collections.abc import Callable

from kubectl_lws.cluster.kube.api import Api
from kubectl_lws.cluster.kube.errors import Stale
from kubectl_lws.cluster.kube.resources import resource_of
from kubectl_lws.cluster.observe.lws import LiveLws
from kubectl_lws.cluster.observe.pod_groups import Stem, gang_id, gang_spec, live_gangs, pinned_stems, stem_of
from kubectl_lws.cluster.observe.snapshot import Snapshot
from kubectl_lws.cluster.write.owners import owned_by, set_owner
from kubectl_lws.model.types import DisaggregatedSet, Role
from kubectl_lws.objects import Obj, dig, labels_of, manifest, name_of, without
from kubectl_lws.render.gangs import render_gangs


class PodGroupWriter:
    def __init__(
        self, api: Api, dset: DisaggregatedSet, owner: Obj | None, mark: Callable[[Obj], Obj]
    ) -> None:
        """Each new object passes through `mark`, and gets `owner` until it is known to be in the render."""
        self._api, self._dset, self._owner, self._mark = api, dset, owner, mark
        self._live = live_gangs(api, dset)
        # By LWS name, how many ordinals are known to have their PodGroup.
        self._covered: dict[str, int] = {}

    def names(self) -> frozenset[str]:
        return frozenset(gang.name for gang in self._live)

    def provide(self, slice_index: int, role: Role, ordinals: int) -> None:
        """The role's rendered PodGroups, and more if they cover fewer than `ordinals` groups."""
        lws = self._dset.lws_name(slice_index, role)
        if self._covered.get(lws, -1) < ordinals:
            for wanted in render_gangs(self._dset, slice_index, role, ordinals):
                self._ensure(wanted)
            self._covered[lws] = max(ordinals, role.ordinals())

    def extend_old(self, live: LiveLws, ordinals: int) -> None:
        """A raised pin adds groups of the old revision. We cannot render that, so copy its PodGroups."""
        patterns = {stem_of(obj): obj for obj in self._live.values() if obj["kind"] == "PodGroup"}
        for stem in {Stem(lws=live.name, gang_key=pod.gang_key) for pod in live.pods}.intersection(patterns):
            pattern = patterns[stem]
            for ordinal in range(ordinals):
                name = f"{stem.lws}-{ordinal}-{stem.gang_key}"
                copy = manifest(
                    pattern["apiVersion"], "PodGroup", name, self._dset.namespace, labels_of(pattern)
                )
                if gang_id(copy) not in self._live:
                    self._ensure({**copy, "spec": without(pattern["spec"], "priority")})

    def _ensure(self, wanted: Obj) -> None:
        resource, namespace, live = resource_of(wanted), self._dset.namespace, self._live.get(gang_id(wanted))
        try:
            if live is None:
                new = owned_by(self._mark(wanted), self._owner)
                self._live[gang_id(wanted)] = self._api.create(resource, namespace, new)
            elif (spec := gang_spec(live, wanted)) != live["spec"]:
                test = {"op": "test", "path": "/metadata/uid", "value": live["metadata"]["uid"]}
                operations = [test, {"op": "replace", "path": "/spec", "value": spec}]
                self._live[gang_id(wanted)] = self._api.patch(
                    resource, namespace, name_of(wanted), "json", operations
                )
        except Stale:
            self._live = live_gangs(self._api, self._dset)
            raise

    def prune(self, snapshot: Snapshot, rendered: list[Obj], *, pinned: bool) -> None:
        """Deletes what is not in the render, unless a pod names it or a pinned group could need it again."""
        api, dset = self._api, self._dset
        wanted = {gang_id(obj) for obj in rendered}
        wanted_names = {name_of(obj) for obj in rendered}
        named = {pod.pod_group for pod in snapshot.pods}
        self._live = live_gangs(api, dset)
        in_use = {stem_of(obj) for obj in self._live.values() if name_of(obj) in named}
        stems = pinned_stems(snapshot) - {stem_of(obj) for obj in rendered} if pinned else set()
        for gang in sorted(self._live, key=lambda gang: gang.kind):
            obj = self._live[gang]
            # After a change of provider, pods name the new provider's PodGroup and not this namesake.
            replaced = gang.name in wanted_names and not pinned
            needed = stem_of(obj) in stems or (
                gang.name in named if gang.kind == "PodGroup" else stem_of(obj) in in_use
            )
            if gang in wanted:
                set_owner(api, obj, dset.name, None)
            elif needed and not replaced:
                if self._owner:
                    set_owner(api, obj, dset.name, self._owner)
            elif not dig(obj, "metadata", "deletionTimestamp"):
                api.delete(resource_of(obj), dset.namespace, gang.name, obj["metadata"]["uid"], "Background")
