"""Reads the live state of all the input's sets before any write, listing each kind only once."""

from collections.abc import Sequence
from dataclasses import replace

from kubectl_lws import keys
from kubectl_lws.cluster.kube.api import Api
from kubectl_lws.cluster.kube.errors import ignoring
from kubectl_lws.cluster.kube.resources import CONFIG_MAPS, LEASES, LWS, SETS, Key, Resource, resource_of
from kubectl_lws.cluster.observe.observer import Observer
from kubectl_lws.cluster.observe.ownership import controller_of, is_ours
from kubectl_lws.cluster.observe.snapshot import Snapshot
from kubectl_lws.cluster.observe.takeover import has_run, is_upstream_set, taken_over, takeover_of
from kubectl_lws.cluster.observe.watches import Watches
from kubectl_lws.errors import ClusterError
from kubectl_lws.model.types import DisaggregatedSet, pod_templates
from kubectl_lws.objects import Obj, annotations_of, labels_of, name_of
from kubectl_lws.text import command

_DELETE_IT = "delete it, with --cascade=orphan if its pods are to stay"


def key_of_set(dset: DisaggregatedSet) -> Key:
    return Key(namespace=dset.namespace, name=dset.name)


class LiveSets:
    def __init__(self, api: Api, sets: Sequence[DisaggregatedSet]) -> None:
        self._api, self._watches = api, Watches(api, [key_of_set(dset) for dset in sets])
        self._listed: dict[str, dict[str, Obj]] = {}

    def own(self, dset: DisaggregatedSet, rendered: list[Obj]) -> Snapshot:
        """The set's snapshot. Raises if another controller runs it, or another object has its names."""
        observer = Observer(self._api, dset.namespace, dset.name, self._watches)
        snapshot = observer.snapshot()
        # After a `git revert` of the import, Flux has taken our labels off the plain LWS again.
        reverted = dset.was_plain and not snapshot.lws
        importing = dset.imported and (reverted or not has_run(snapshot.record()))
        if (dset.was_plain or not importing) and (snapshot.upstream or self._runs_upstream(dset)):
            cause = f"the upstream controller still runs a DisaggregatedSet {dset.name} here"
            fix = f"to take its fleet over, apply what {command('import', dset)} prints"
            raise ClusterError(f"{cause}; {_DELETE_IT if dset.imported else fix}")
        if importing:
            snapshot = self._before_takeover(dset, rendered, observer) or snapshot
        _check_labelled(snapshot)
        coming = snapshot.takeover.found if snapshot.takeover else {}
        wanted = (obj for obj in rendered if obj["kind"] != keys.LWS_KIND or name_of(obj) not in coming)
        taken = [self._all(resource_of(obj), dset.namespace).get(name_of(obj)) for obj in wanted]
        taken += [
            self._api.get(CONFIG_MAPS, dset.namespace, keys.state_name(dset.name), absent=(403, 404)),
            self._api.get(LEASES, dset.namespace, keys.base_name(dset.name), absent=(403, 404)),
        ]
        for obj in filter(None, taken):
            if not is_ours(obj, dset.name):
                cause = f"{obj['kind']} {name_of(obj)} exists and is not managed by {keys.TOOL}"
                fix = "take it over with `kubectl lws import`, " if obj.get("kind") == keys.LWS_KIND else ""
                raise ClusterError(f"{cause} for the set {dset.name}; {fix}delete it, or rename the set")
        return snapshot

    def _before_takeover(
        self, dset: DisaggregatedSet, rendered: list[Obj], observer: Observer
    ) -> Snapshot | None:
        upstream = self._api.get(SETS, dset.namespace, dset.name, absent=(403, 404))
        takeover = takeover_of(dset, list(self._all(LWS, dset.namespace).values()), upstream)
        if not (takeover.pending or upstream):
            return None
        objects = [
            taken_over(takeover.found[name_of(obj)], obj)
            for obj in rendered
            if obj["kind"] == keys.LWS_KIND and name_of(obj) in takeover.found
        ]
        return replace(observer.snapshot_with(objects), takeover=takeover)

    def _all(self, resource: Resource, namespace: str) -> dict[str, Obj]:
        """Every object of that kind by name, whatever its labels."""
        path = resource.path(namespace)
        if path not in self._listed:
            self._listed[path] = {name_of(obj): obj for obj in self._api.items(resource, namespace, (404,))}
        return self._listed[path]

    def _runs_upstream(self, dset: DisaggregatedSet) -> bool:
        with ignoring(403):
            return self._api.get(SETS, dset.namespace, dset.name) is not None
        # RBAC hides the DisaggregatedSet, but an LWS's owner reference still shows that it exists.
        own = (
            obj
            for obj in self._all(LWS, dset.namespace).values()
            if labels_of(obj).get(keys.NAME) == dset.name
        )
        owned = any(is_upstream_set(controller_of(obj) or {}, dset.name) for obj in own)
        return owned and bool(self._api.resource(keys.SET_API, keys.SET_KIND))


def _check_labelled(snapshot: Snapshot) -> None:
    """Pods are watched by the set's label, so the driver would wait for ever for pods that lack it."""
    for live in snapshot.lws.values():
        templates = pod_templates(live.spec).values()
        seen = all(labels_of(template).get(keys.NAME) == snapshot.name for template in templates)
        if not (seen or keys.IMPORTED_REVISION in annotations_of(live.obj)):
            cause = f"the LWS {live.name} has the labels of the set {snapshot.name}, but its pods do not"
            raise ClusterError(f"{cause}; take it over with `kubectl lws import`, or remove those labels")
