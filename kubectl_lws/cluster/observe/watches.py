"""The watches that snapshots are made from. Each is an open socket, so sets share them where RBAC allows."""

import threading
from collections.abc import Callable, Collection
from typing import Any, NamedTuple, Self

from kubectl_lws import keys
from kubectl_lws.cluster.kube.access import Access
from kubectl_lws.cluster.kube.api import Api
from kubectl_lws.cluster.kube.informer import Informer
from kubectl_lws.cluster.kube.resources import (
    CONFIG_MAPS,
    LEASES,
    LWS,
    PODS,
    SCALERS,
    SETS,
    STATEFUL_SETS,
    Key,
    Resource,
    key_of,
)
from kubectl_lws.cluster.observe.lws import Leaders, digest_leaders
from kubectl_lws.cluster.observe.pods import Pod, digest_pod
from kubectl_lws.errors import ClusterError
from kubectl_lws.objects import Obj, labels_of, namespace_of

# With more namespaces than this, one watch on the whole cluster replaces one on each.
_FEW_NAMESPACES = 4
_EVERYTHING = Key(namespace="", name="")


class Sources(NamedTuple):
    lws: Informer[Obj]
    pods: Informer[Pod]
    leaders: Informer[Leaders]
    states: Informer[Obj]
    leases: Informer[Obj]
    upstream: Informer[Obj]


def require_lws(api: Api) -> None:
    if api.resource(keys.LWS_API, keys.LWS_KIND) is None:
        raise ClusterError(
            f"the cluster has no {keys.LWS_KIND} CRD ({keys.LWS_API}); install LWS v0.9.0 or later"
        )


def _labelled_set(obj: Obj) -> Key:
    return Key(namespace=namespace_of(obj), name=labels_of(obj).get(keys.NAME, ""))


def _template_set(sts: Obj) -> Key:
    return Key(namespace=namespace_of(sts), name=labels_of(sts["spec"]["template"]).get(keys.NAME, ""))


def _by_label(name: str) -> dict[str, str]:
    return {"labelSelector": f"{keys.NAME}={name}" if name else keys.NAME}


def _all_leaders(name: str) -> dict[str, str]:
    # Before LWS v0.10.0 a leader StatefulSet lacks its LWS's labels, so it cannot be selected by set.
    return {"labelSelector": f"{keys.LWS_NAME},!{keys.GROUP_INDEX}"}


def _by_name(naming: Callable[[str], str], otherwise: dict[str, str]) -> Callable[[str], dict[str, str]]:
    """A Role with `resourceNames` allows a list or watch only with this selector."""
    return lambda name: {"fieldSelector": f"metadata.name={naming(name)}"} if name else otherwise


class _WatchedKind(NamedTuple):
    resource: Resource
    # Takes a set's name, or "" for all sets.
    selectors: Callable[[str], dict[str, str]]
    digest: Callable[[Obj], Any] = dict
    set_of: Callable[[Obj], Key] = _labelled_set
    optional: bool = True


_OURS = {"labelSelector": f"{keys.NAME},{keys.MANAGED_BY}={keys.TOOL}"}
_LWS = _WatchedKind(resource=LWS, selectors=_by_label, optional=False)
_PODS = _WatchedKind(resource=PODS, selectors=_by_label, digest=digest_pod, optional=False)
_LWS_PODS = _PODS._replace(
    selectors=lambda name: {"labelSelector": keys.LWS_NAME},
    set_of=lambda pod: Key(namespace=namespace_of(pod), name=labels_of(pod)[keys.LWS_NAME]),
)
_LEADERS = _WatchedKind(
    resource=STATEFUL_SETS, selectors=_all_leaders, digest=digest_leaders, set_of=_template_set
)
_STATES = _WatchedKind(resource=CONFIG_MAPS, selectors=_by_name(keys.state_name, _OURS))
_LEASES = _WatchedKind(resource=LEASES, selectors=_by_name(keys.base_name, _OURS))
_SCALERS = _WatchedKind(resource=SCALERS, selectors=_by_label)
_UPSTREAM = _WatchedKind(resource=SETS, selectors=_by_name(str, {}), set_of=key_of)


class Watches:
    def __init__(self, api: Api, sets: Collection[Key]) -> None:
        """Lists at once. Inside a `with` block it also watches. An empty namespace or name means all."""
        if sets:
            require_lws(api)
        self._api, self._access, self._sets = api, Access(api), sets
        self._informers: dict[_WatchedKind, dict[Key, Informer[Any]]] = {}
        self._lock, self._watching = threading.Lock(), False
        self.sources = {
            key: Sources(
                lws=self._informer(_LWS, key),
                pods=self._informer(_PODS, key),
                leaders=self._informer(_LEADERS, key),
                states=self._informer(_STATES, key),
                leases=self._informer(_LEASES, key),
                upstream=self._informer(_UPSTREAM, key),
            )
            for key in sets
        }

    def __enter__(self) -> Self:
        self._watching = True
        for informer in self._all():
            informer.start()
        return self

    def __exit__(self, *exception: object) -> None:
        for informer in self._all():
            informer.close()

    def lws_pods(self, namespace: str) -> Informer[Pod]:
        """The pods of every LWS in the namespace. Only a set imported from plain LWS has pods without the
        set's label, so this watch starts on first use."""
        with self._lock:
            return self._informer(_LWS_PODS, Key(namespace=namespace, name=""))

    def scalers(self, key: Key) -> Informer[Obj]:
        """Starts on first use, since only a rollout of an autoscaled role has role scalers."""
        with self._lock:
            return self._informer(_SCALERS, key)

    def _all(self) -> list[Informer[Any]]:
        return [informer for by_scope in self._informers.values() for informer in by_scope.values()]

    def _informer(self, kind: _WatchedKind, key: Key) -> Informer[Any]:
        by_scope = self._informers.setdefault(kind, {})
        scope = next((wider for wider in self._wider(key) if self._may_watch(kind.resource, wider)), key)
        if scope not in by_scope:
            by_scope[scope] = Informer(
                self._api,
                kind.resource,
                scope.namespace,
                kind.selectors(scope.name),
                digest=kind.digest,
                topic=kind.set_of,
                optional=kind.optional,
                keeps_departed=kind.resource == PODS,
            )
            if self._watching:
                by_scope[scope].start()
        return by_scope[scope]

    def _wider(self, key: Key) -> list[Key]:
        """The scopes in which this set could share a watch with other sets, widest first."""
        namespaces = [other.namespace for other in self._sets]
        cluster = [_EVERYTHING] if len(set(namespaces)) > _FEW_NAMESPACES else []
        return [*cluster, key._replace(name="")] if namespaces.count(key.namespace) > 1 else cluster

    def _may_watch(self, resource: Resource, scope: Key) -> bool:
        return all(self._access.can(verb, resource, scope.namespace) for verb in ("list", "watch"))
