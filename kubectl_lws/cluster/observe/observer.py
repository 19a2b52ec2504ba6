"""Hands out snapshots of one set, or of all."""

import threading
from typing import Any

from kubectl_lws import keys
from kubectl_lws.cluster.kube.api import Api
from kubectl_lws.cluster.kube.informer import Informer
from kubectl_lws.cluster.kube.resources import LWS, Key, key_of
from kubectl_lws.cluster.observe.lws import LiveLws
from kubectl_lws.cluster.observe.ownership import controller_of, is_ours
from kubectl_lws.cluster.observe.pods import UNLABELLED, Pod
from kubectl_lws.cluster.observe.snapshot import Snapshot
from kubectl_lws.cluster.observe.watches import Watches
from kubectl_lws.objects import Obj, annotations_of, labels_of, name_of


def set_names(api: Api, namespace: str | None) -> list[str]:
    return sorted({labels_of(obj)[keys.NAME] for obj in api.items(LWS, namespace, labelSelector=keys.NAME)})


class Observer:
    def __init__(
        self, api: Api, namespace: str | None, name: str | None, shared: Watches | None = None
    ) -> None:
        """None means every namespace, or every set. Without `shared` watches it lists once, and stays current
        only inside `with observer.watches`."""
        self.namespace, self.name = namespace or "", name or ""
        self._api, self._key = api, Key(namespace=self.namespace, name=self.name)
        self.watches = shared or Watches(api, [self._key])
        self.sources = self.watches.sources[self._key]
        # Set whenever anything but the Lease changes. The reader clears it.
        self.changed = threading.Event()
        for informer in self.sources:
            if informer is not self.sources.leases:
                informer.notify(self.changed, self._key if namespace and name else None)
        # By imported plain LWS, the watch on its pods, which may lack the set's label.
        self._lws_pods: dict[Key, Informer[Pod]] = {}
        self._scalers: list[Informer[Obj]] = []

    def watch_scalers(self) -> Informer[Obj]:
        self._scalers = [self.watches.scalers(self._key)]
        self._scalers[0].notify(self.changed, self._key)
        self.refresh()
        return self._scalers[0]

    @property
    def trouble(self) -> str | None:
        """Why the watches are out of date, or None if they are current."""
        return next(filter(None, (informer.trouble for informer in self._informers)), None)

    @property
    def _informers(self) -> tuple[Informer[Any], ...]:
        return (*self.sources, *self._lws_pods.values(), *self._scalers)

    def refresh(self) -> None:
        """Lists the set's record, LWS and pods again, in case a watch has silently stopped."""
        api, key, sources = self._api, self._key, self.sources
        by_label = {"labelSelector": f"{keys.NAME}={self.name}"}
        by_name = {"fieldSelector": f"metadata.name={keys.state_name(self.name)}"}
        silent = [
            sources.states.refresh(api, key, by_name),
            sources.lws.refresh(api, key, by_label),
            sources.pods.refresh(api, key, by_label),
            *(informer.refresh(api, key, by_label) for informer in self._scalers),
            *(
                informer.refresh(api, lws, {"labelSelector": f"{keys.LWS_NAME}={lws.name}"})
                for lws, informer in self._lws_pods.items()
            ),
        ]
        # If one watch has lost its connection, the others usually have too.
        for informer in self._informers if any(silent) else ():
            informer.reconnect()

    def snapshot(self) -> Snapshot:
        return self._snapshot(self._key)

    def snapshot_with(self, objects: list[Obj]) -> Snapshot:
        """A snapshot as if `objects` were the set's LWS, and the upstream controller did not run it."""
        return self._snapshot(self._key, objects)

    def snapshots(self) -> list[Snapshot]:
        """One for each set that exists."""
        sources = self.sources
        found = {
            key for informer in (sources.lws, sources.states, sources.upstream) for key in informer.topics()
        }
        return [snapshot for key in sorted(found) if (snapshot := self._snapshot(key)).exists]

    def _snapshot(self, key: Key, objects: list[Obj] | None = None) -> Snapshot:
        sources = self.sources
        state = _own(sources.states, key, keys.state_name(key.name))
        lease = _own(sources.leases, key, keys.base_name(key.name))
        upstream = sources.upstream.get(key) if objects is None else None
        # Read owners before what they own, so that the pods are never older than the spec.
        if objects is None:
            objects = [obj for obj in sources.lws.of(key) if _belongs(obj, key, upstream)]
        leaders = {name_of(obj): sources.leaders.get(key_of(obj)) for obj in objects}
        pods, departed = sources.pods.of(key), sources.pods.departed(key)
        for obj in objects:
            if revision := annotations_of(obj).get(keys.IMPORTED_REVISION):
                lws, informer = key_of(obj), self._pods_of(key_of(obj))
                pods = _with_pods_of(lws.name, revision, informer.of(lws), pods)
                departed = _with_pods_of(lws.name, revision, informer.departed(lws), departed)
                if (own := leaders[lws.name]) and not own.revision:
                    leaders[lws.name] = own._replace(revision=revision)
        by_lws: dict[str, list[Pod]] = {}
        for pod in pods:
            by_lws.setdefault(pod.lws, []).append(pod)
        lives = (
            LiveLws(obj, leaders[name_of(obj)], by_lws.get(name_of(obj), []))
            for obj in sorted(objects, key=name_of)
        )
        return Snapshot(
            namespace=key.namespace,
            name=key.name,
            at=self._api.clock.now(),
            lws={live.name: live for live in lives},
            pods=pods,
            departed=departed,
            state=state,
            lease=lease,
            upstream=upstream,
            scalers={name_of(obj): obj for informer in self._scalers for obj in informer.of(key)},
        )

    def _pods_of(self, lws: Key) -> Informer[Pod]:
        if lws not in self._lws_pods:
            informer = self.watches.lws_pods(lws.namespace)
            informer.notify(self.changed, lws)
            # Its StatefulSet's template may lack the set's label too.
            self.sources.leaders.notify(self.changed, lws._replace(name=""))
            self._lws_pods = {**self._lws_pods, lws: informer}
        return self._lws_pods[lws]


def _with_pods_of(lws: str, revision: str, own: list[Pod], labelled: list[Pod]) -> list[Pod]:
    """Adds an imported LWS's pods. Those with no revision label get `revision`, at which it was imported."""
    own = [pod._replace(revision=revision) if pod.revision == UNLABELLED else pod for pod in own]
    return [*(pod for pod in labelled if pod.lws != lws), *own]


def _own(informer: Informer[Obj], key: Key, name: str) -> Obj | None:
    obj = informer.get(key._replace(name=name))
    return obj if obj and is_ours(obj, key.name) else None


def _belongs(lws: Obj, key: Key, upstream: Obj | None) -> bool:
    if upstream:
        return bool((controller_of(lws) or {}).get("uid") == upstream["metadata"]["uid"])
    return is_ours(lws, key.name)
