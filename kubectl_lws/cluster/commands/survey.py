"""Looks at the sets of an input before anything is written, listing each kind only once for them all."""

from collections.abc import Sequence

from kubectl_lws import keys
from kubectl_lws.cluster.kube.api import Api
from kubectl_lws.cluster.kube.errors import ApiError
from kubectl_lws.cluster.kube.resources import CONFIG_MAPS, LEASES, LWS, SETS, Key, Resource, resource_of
from kubectl_lws.cluster.observe.observer import Observer
from kubectl_lws.cluster.observe.ownership import controller_of, is_ours
from kubectl_lws.cluster.observe.snapshot import Snapshot
from kubectl_lws.cluster.observe.watches import Watches
from kubectl_lws.errors import ClusterError
from kubectl_lws.model.types import DisaggregatedSet
from kubectl_lws.objects import Obj, labels_of, name_of


def key_of_set(dset: DisaggregatedSet) -> Key:
    return Key(namespace=dset.namespace, name=dset.name)


class Survey:
    def __init__(self, api: Api, sets: Sequence[DisaggregatedSet]) -> None:
        self._api, self._watches = api, Watches(api, [key_of_set(dset) for dset in sets])
        self._listed: dict[str, dict[str, Obj]] = {}

    def own(self, dset: DisaggregatedSet, rendered: list[Obj]) -> Snapshot:
        """The set's live state, once it is certain that no one else has it or its names."""
        snapshot = Observer(self._api, dset.namespace, dset.name, self._watches).snapshot()
        if snapshot.upstream or self._runs_upstream(dset):
            cause = f"the upstream controller still runs a DisaggregatedSet {dset.name} here"
            fix = "delete it with --cascade=orphan first, as docs/migration.md describes"
            raise ClusterError(f"{cause}; {fix}")
        taken = [self._all(resource_of(obj), dset.namespace).get(name_of(obj)) for obj in rendered]
        taken += [
            self._api.get(CONFIG_MAPS, dset.namespace, keys.state_name(dset.name), absent=(403, 404)),
            self._api.get(LEASES, dset.namespace, keys.base_name(dset.name), absent=(403, 404)),
        ]
        for obj in filter(None, taken):
            if not is_ours(obj, dset.name):
                cause = f"{obj['kind']} {name_of(obj)} exists and is not managed by {keys.TOOL}"
                raise ClusterError(f"{cause} for the set {dset.name}; delete it, or rename the set")
        return snapshot

    def _all(self, resource: Resource, namespace: str) -> dict[str, Obj]:
        """By name, whatever their labels."""
        path = resource.path(namespace)
        if path not in self._listed:
            self._listed[path] = {name_of(obj): obj for obj in self._api.items(resource, namespace, (404,))}
        return self._listed[path]

    def _runs_upstream(self, dset: DisaggregatedSet) -> bool:
        try:
            return self._api.get(SETS, dset.namespace, dset.name) is not None
        except ApiError as error:
            if error.status != 403:
                raise
        # We may not read the DisaggregatedSet itself, but an LWS's owner reference still gives it away.
        own = (
            obj
            for obj in self._all(LWS, dset.namespace).values()
            if labels_of(obj).get(keys.NAME) == dset.name
        )
        owners = (controller_of(obj) or {} for obj in own)
        return any(
            owner.get("kind") == keys.SET_KIND and owner.get("name") == dset.name for owner in owners
        ) and bool(self._api.resource(keys.SET_API, keys.SET_KIND))
