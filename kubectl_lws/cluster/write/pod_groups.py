"""PodGroups and Workloads: made before their pods, and deleted only once no pod names them.

Volcano's `minResources` follows each LWS's replicas. It is removed before a scale-down and added after a
scale-up, so that a driver that is killed in between leaves no reservation on an empty PodGroup.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from kubectl_lws.cluster.kube.api import Api
from kubectl_lws.cluster.kube.errors import ApiError, Stale
from kubectl_lws.cluster.kube.resources import resource_of
from kubectl_lws.cluster.observe.lws import LiveLws
from kubectl_lws.cluster.observe.pod_groups import (
    DEFAULT_QUEUE,
    Stem,
    annotation_changes,
    gang_changes,
    gang_id,
    is_volcano,
    live_gangs,
    ordinal_of,
    pinned_stems,
    stem_of,
    volcano_annotations,
)
from kubectl_lws.cluster.observe.reservations import reservation
from kubectl_lws.cluster.observe.snapshot import Snapshot
from kubectl_lws.cluster.write.owners import set_owner
from kubectl_lws.model.types import DisaggregatedSet, Role
from kubectl_lws.objects import Obj, annotate, dig, labels_of, manifest, name_of, owned_by, put, without
from kubectl_lws.render.gangs import render_gangs, unreserved


class PodGroupWriter:
    def __init__(
        self, api: Api, dset: DisaggregatedSet, owner: Obj | None, mark: Callable[[Obj], Obj]
    ) -> None:
        """Each new object passes through `mark`, and gets `owner` until it is known to be in the render."""
        self._api, self._dset, self._owner, self._mark = api, dset, owner, mark
        self._live = live_gangs(api, dset)
        # By LWS name, how many ordinals are known to have their PodGroup.
        self._covered: dict[str, int] = {}
        # By UID, the last `minResources` that we wrote, so that we do not repeat a write that a webhook
        # changes.
        self._reserved: dict[str, Obj | None] = {}

    def names(self) -> frozenset[str]:
        return frozenset(gang.name for gang in self._live)

    def provide(self, slice_index: int, role: Role, ordinals: int, snapshot: Snapshot) -> None:
        """Creates or updates the role's PodGroups: those in the render, and at least `ordinals` of them."""
        name = self._dset.lws_name(slice_index, role)
        if self._covered.get(name, -1) < ordinals:
            lws = snapshot.lws.get(name)
            for wanted in render_gangs(self._dset, slice_index, role, ordinals):
                # An LWS that is about to be created starts all its groups at once, so reserve for them now.
                starting = lws is None and (ordinal_of(wanted) or 0) < ordinals
                self._ensure(wanted if starting else unreserved(wanted), lws)
            self._covered[name] = max(ordinals, role.ordinals())

    def follow(self, snapshot: Snapshot) -> None:
        """Sets `minResources` on the PodGroups whose groups should exist, and removes it from the rest."""
        amounts = {
            gang: reservation(obj, snapshot.lws.get(stem_of(obj).lws), self._dset)
            for gang, obj in self._live.items()
            if is_volcano(obj)
        }
        for gang in sorted(amounts, key=lambda gang: amounts[gang] is not None):
            self._reserve(self._live[gang], amounts[gang])

    def release(self, lws: LiveLws, spec: Obj | None) -> None:
        """Call before the LWS gets `spec`, or with None before it is deleted. Only removes `minResources`."""
        after = lws.with_spec(spec) if spec else None
        for obj in [obj for obj in self._live.values() if is_volcano(obj) and stem_of(obj).lws == lws.name]:
            if reservation(obj, after, self._dset) is None:
                self._reserve(obj, None)

    def _reserve(self, obj: Obj, amounts: Obj | None) -> None:
        present, uid = obj["spec"].get("minResources") or None, obj["metadata"]["uid"]
        if amounts != present and self._reserved.get(uid, present) != amounts:
            # A merge patch keeps the keys that it does not mention.
            self._patch(obj, {"minResources": amounts and {**dict.fromkeys(present or ()), **amounts}})
            self._reserved[uid] = amounts

    def extend_old(self, live: LiveLws, ordinals: int) -> None:
        """Raising a pin adds groups of the old revision, which we cannot render, so copy its PodGroups."""
        patterns = {stem_of(obj): obj for obj in self._live.values() if obj["kind"] == "PodGroup"}
        for stem in {Stem(lws=live.name, gang_key=pod.gang_key) for pod in live.pods}.intersection(patterns):
            pattern = patterns[stem]
            for ordinal in range(ordinals):
                name = f"{stem.lws}-{ordinal}-{stem.gang_key}"
                copy = manifest(
                    pattern["apiVersion"], "PodGroup", name, self._dset.namespace, labels_of(pattern)
                )
                if inherited := volcano_annotations(pattern):
                    copy = annotate(copy, inherited)
                if gang_id(copy) not in self._live:
                    self._ensure({**copy, "spec": without(pattern["spec"], "priority", "minResources")}, live)

    def _ensure(self, wanted: Obj, lws: LiveLws | None) -> None:
        live = self._live.get(gang_id(wanted))
        if live is None:
            new = owned_by(self._mark(wanted), self._owner)
            with self._relisting():
                self._live[gang_id(wanted)] = self._api.create(resource_of(new), self._dset.namespace, new)
            return
        changes, annotations = gang_changes(live, wanted, lws), annotation_changes(live, wanted, lws)
        if changes.get("queue") == DEFAULT_QUEUE:
            changes["queue"] = self._queue_when_new(wanted)
        if changes or annotations:
            self._patch(live, changes, annotations)

    def _queue_when_new(self, wanted: Obj) -> str | None:
        """Volcano's webhook picks a namespace's queue only for a PodGroup that is being created."""
        probe = put(wanted, ("metadata", "name"), f"{name_of(wanted)}-trial")
        created = self._api.create(resource_of(probe), self._dset.namespace, probe, dry_run=True)
        queue: str | None = created["spec"].get("queue")
        return queue

    def _patch(self, live: Obj, fields: Obj, annotations: Obj | None = None) -> None:
        patch = {"spec": fields, **({"metadata": {"annotations": annotations}} if annotations else {})}
        with self._relisting():
            self._live[gang_id(live)] = self._api.patch(
                resource_of(live), self._dset.namespace, name_of(live), "merge", patch
            )

    @contextmanager
    def _relisting(self) -> Iterator[None]:
        """Lists again after a 404 or 409: PodGroups are not watched, so only a write reveals a change."""
        try:
            yield
        except ApiError as error:
            if error.status not in (404, 409):
                raise
            known, self._live, self._covered = self._live, live_gangs(self._api, self._dset), {}
            if error.status == 404 and known.keys() <= self._live.keys():
                raise
            raise Stale(409, str(error)) from None

    def prune(self, snapshot: Snapshot, rendered: list[Obj], *, pinned: bool) -> None:
        """Deletes what is not in the render, unless a pod names it or a pinned group could need it again."""
        api, dset = self._api, self._dset
        wanted = {gang_id(obj) for obj in rendered}
        wanted_names = {name_of(obj) for obj in rendered}
        named = {pod.pod_group for pod in snapshot.pods}
        self._live, self._reserved = live_gangs(api, dset), {}
        in_use = {stem_of(obj) for obj in self._live.values() if name_of(obj) in named}
        stems = pinned_stems(snapshot) - {stem_of(obj) for obj in rendered} if pinned else set()
        for gang in sorted(self._live, key=lambda gang: gang.kind):
            obj = self._live[gang]
            # After a change of provider, a name in a pod refers to the new provider's PodGroup.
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
                del self._live[gang]
        self.follow(snapshot)
