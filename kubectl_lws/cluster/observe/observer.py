"""Watches the objects of one set, or of all, and hands out snapshots of them."""

import threading
from collections.abc import Callable
from typing import Any, Self

from kubectl_lws import keys
from kubectl_lws.cluster.kube.api import Api
from kubectl_lws.cluster.kube.informer import Informer
from kubectl_lws.cluster.kube.resources import (
    CONFIG_MAPS,
    LEASES,
    LWS,
    PODS,
    SETS,
    STATEFUL_SETS,
    Key,
    Resource,
    key_of,
)
from kubectl_lws.cluster.observe.lws import LiveLws, digest_leaders
from kubectl_lws.cluster.observe.ownership import controller_of, is_ours
from kubectl_lws.cluster.observe.pods import Pod, digest_pod
from kubectl_lws.cluster.observe.snapshot import Snapshot
from kubectl_lws.errors import ClusterError
from kubectl_lws.objects import Obj, labels_of, name_of, namespace_of


def require_lws(api: Api) -> None:
    if api.resource(keys.LWS_API, keys.LWS_KIND) is None:
        raise ClusterError(
            f"the cluster has no {keys.LWS_KIND} CRD ({keys.LWS_API}); install LWS v0.9.0 or later"
        )


def set_names(api: Api, namespace: str | None) -> list[str]:
    return sorted({labels_of(obj)[keys.NAME] for obj in api.items(LWS, namespace, labelSelector=keys.NAME)})


class Observer:
    def __init__(self, api: Api, namespace: str | None, name: str | None) -> None:
        """Lists at once. Inside a `with` block it also watches."""
        require_lws(api)
        self.namespace, self.name = namespace or "", name or ""
        self.changed = threading.Event()
        labelled = {"labelSelector": f"{keys.NAME}={name}" if name else keys.NAME}
        ours = {"labelSelector": f"{keys.NAME},{keys.MANAGED_BY}={keys.TOOL}"}

        def named(
            resource: Resource, naming: Callable[[str], str], otherwise: dict[str, str]
        ) -> Informer[Obj]:
            selector = {"fieldSelector": f"metadata.name={naming(name)}"} if name else otherwise
            return Informer(api, resource, namespace, dict, selector, optional=True)

        self.lws: Informer[Obj] = Informer(api, LWS, namespace, dict, labelled)
        self.pods = Informer(api, PODS, namespace, digest_pod, labelled)
        # Before v0.10.0 a leader StatefulSet lacks its LWS's labels, so these cannot be chosen by set.
        leaders = {"labelSelector": f"{keys.LWS_NAME},!{keys.GROUP_INDEX}"}
        self.leaders = Informer(api, STATEFUL_SETS, namespace, digest_leaders, leaders, optional=True)
        self.states = named(CONFIG_MAPS, keys.state_name, ours)
        self.leases = named(LEASES, keys.base_name, ours)
        self.upstream = named(SETS, str, {})
        self._all: list[Informer[Any]] = [
            self.lws,
            self.pods,
            self.leaders,
            self.states,
            self.leases,
            self.upstream,
        ]

    def __enter__(self) -> Self:
        for informer in self._all:
            informer.follow(self.changed)
        return self

    def __exit__(self, *exception: object) -> None:
        for informer in self._all:
            informer.close()

    @property
    def trouble(self) -> str | None:
        return next(filter(None, (informer.trouble for informer in self._all)), None)

    def snapshot(self) -> Snapshot:
        """Of the one set that this observer was made for."""
        return next(iter(self.snapshots()), Snapshot(namespace=self.namespace, name=self.name))

    def snapshots(self) -> list[Snapshot]:
        states, leases = _by_set(self.states, keys.state_name), _by_set(self.leases, keys.base_name)
        upstream = {key_of(obj): obj for obj in self.upstream.values()}
        objects = self.lws.values()
        leaders = {Key(namespace=sts.namespace, name=sts.name): sts for sts in self.leaders.values()}
        of_lws: dict[Key, list[Pod]] = {}
        of_set: dict[Key, list[Pod]] = {}
        for pod in self.pods.values():
            of_lws.setdefault(Key(namespace=pod.namespace, name=pod.lws), []).append(pod)
            of_set.setdefault(Key(namespace=pod.namespace, name=pod.set_name), []).append(pod)
        sets: dict[Key, dict[str, LiveLws]] = {key: {} for key in (*states, *leases, *upstream)}
        for obj in sorted(objects, key=name_of):
            key, own = _set_of(obj), key_of(obj)
            if key in upstream:
                belongs = (controller_of(obj) or {}).get("uid") == upstream[key]["metadata"]["uid"]
            else:
                belongs = is_ours(obj, key.name)
            if belongs:
                sets.setdefault(key, {})[own.name] = LiveLws(obj, leaders.get(own), of_lws.get(own, []))
        return [
            Snapshot(
                namespace=key.namespace,
                name=key.name,
                lws=sets[key],
                pods=of_set.get(key, []),
                state=states.get(key),
                lease=leases.get(key),
                upstream=upstream.get(key),
            )
            for key in sorted(sets)
        ]


def _set_of(obj: Obj) -> Key:
    return Key(namespace=namespace_of(obj), name=labels_of(obj).get(keys.NAME, ""))


def _by_set(informer: Informer[Obj], naming: Callable[[str], str]) -> dict[Key, Obj]:
    return {
        key: obj
        for obj in informer.values()
        if name_of(obj) == naming((key := _set_of(obj)).name) and is_ours(obj, key.name)
    }
