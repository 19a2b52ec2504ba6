"""The pods of `pre-pull`. Each is deleted once its node has the images, and only this run remembers that."""

import math
from collections.abc import Callable
from functools import cache

from kubectl_lws import keys
from kubectl_lws.cluster.kube.api import Api
from kubectl_lws.cluster.kube.errors import ApiError, ignoring
from kubectl_lws.cluster.kube.resources import PODS, Key
from kubectl_lws.cluster.observe.memory import PrePull, PrePulls
from kubectl_lws.cluster.observe.pods import digest_pod
from kubectl_lws.cluster.observe.trouble import has_created
from kubectl_lws.cluster.write.owners import owner_reference
from kubectl_lws.objects import Obj, dig, list_at, name_of, owned_by, put, without
from kubectl_lws.text import one_line

_POLL_SECONDS = 2
_REFUSALS = (400, 403, 404, 422)


def live_pull_pods(api: Api, key: Key) -> list[Obj]:
    return api.items(PODS, key.namespace, (403,), labelSelector=f"{keys.PULLS_FOR}={key.name}")


class PullPods:
    def __init__(self, api: Api, key: Key, warn: Callable[[str], None]) -> None:
        self._api, self._key, self._warn_once = api, key, cache(warn)
        self._running: dict[str, PrePull] = {}
        self._over: set[str] = set()
        self._polled = -math.inf
        # Whether there may be pods. At first those would be an earlier driver's.
        self._dirty = True

    def follow(self) -> PrePulls:
        """Call it on every pass."""
        if self._running and (now := self._api.clock.monotonic()) - self._polled >= _POLL_SECONDS:
            live = {name_of(obj): obj for obj in live_pull_pods(self._api, self._key)}
            for name, pull in list(self._running.items()):
                if name not in live:
                    del self._running[name]
                elif self._is_over(name, pull, live[name]):
                    self._delete(live[name])
                    del self._running[name]
                    self._over.add(name)
            self._polled = now
        return PrePulls(running=dict(self._running), over=frozenset(self._over))

    def _is_over(self, name: str, pull: PrePull, obj: Obj) -> bool:
        status = obj.get("status") or {}
        if status.get("phase") == "Failed" and (reason := status.get("reason")):
            # For these two, the replacement will not come to this node either.
            if reason not in ("NodeAffinity", "TaintToleration"):
                self._give_up(f"the node {pull.node} has refused or evicted its pod ({reason})")
            return True
        statuses = list_at(status, "containerStatuses")
        waiting = [each for each in statuses if not _has_image(each)]
        # The containers that have their image fail to start, which is no trouble here.
        pod = digest_pod(put(obj, ("status",), {"containerStatuses": waiting}))
        self._running[name] = pull._replace(pod=pod)
        if pod.trouble and pull.lenient:
            self._give_up(f"on the node {pull.node}, {pod.trouble.summary}")
            return True
        return bool(statuses) and not waiting

    def start(self, obj: Obj, pull: PrePull, record: Obj | None) -> None:
        """`record` is the set's ConfigMap. As its controller, it lets `kubectl drain` evict the pod."""
        self._dirty = True
        if record:
            owner = owner_reference({**record, "apiVersion": "v1", "kind": "ConfigMap"})
            obj = owned_by(obj, {**owner, "controller": True})
        # A LimitRange may refuse requests of zero. It then gives a container without any its defaults.
        bare = [without(container, "resources") for container in obj["spec"]["containers"]]
        refusals = []
        for attempt in (obj, put(obj, ("spec", "containers"), bare)):
            try:
                # After a conflict, the next poll shows whether it is there.
                with ignoring(409):
                    self._api.create(PODS, self._key.namespace, attempt)
            except ApiError as error:
                if error.status not in _REFUSALS:
                    raise
                refusals.append(one_line(str(error).replace(f' "{name_of(obj)}"', ""), 300))
            else:
                self._running[name_of(obj)] = pull
                return
        self._give_up(f"its pod was refused: {'; '.join(dict.fromkeys(refusals))}")
        self._over.add(name_of(obj))

    def clear(self) -> None:
        for obj in live_pull_pods(self._api, self._key) if self._dirty else ():
            self._delete(obj)
        self._running, self._dirty = {}, False

    def _delete(self, obj: Obj) -> None:
        with ignoring(409):
            self._api.delete(PODS, self._key.namespace, name_of(obj), obj["metadata"]["uid"], "Background")

    def _give_up(self, cause: str) -> None:
        self._warn_once(f"going on without pre-pull, since {cause}")


def _has_image(container: Obj) -> bool:
    return has_created(container) and dig(container, "state", "waiting", "reason") != "InvalidImageName"
