"""Ends the back-off of a StatefulSet or ReplicaSet whose pod a quota refused.

Such a controller doubles its wait after each failure, up to 17 minutes, and free quota does not wake it.
Any change to its object does. An annotation there is outside the pod template, and so restarts nothing.
"""

from collections.abc import Callable, Iterable
from functools import cache

from kubectl_lws import keys
from kubectl_lws.cluster.kube.api import Api
from kubectl_lws.cluster.kube.errors import ApiError
from kubectl_lws.cluster.kube.resources import known_resource
from kubectl_lws.cluster.observe.evidence import InvolvedObject
from kubectl_lws.cluster.observe.unplaced import Unplaced

_INTERVAL_SECONDS = 2


class QuotaBackoff:
    def __init__(self, api: Api, namespace: str, warn: Callable[[str], None]) -> None:
        self._api, self._namespace, self._warn_once = api, namespace, cache(warn)
        self._due: dict[InvolvedObject, float] = {}

    def retry(self, groups: Iterable[Unplaced]) -> None:
        """Wakes the controllers of these groups in order, but none more often than every two seconds."""
        now = self._api.clock.monotonic()
        for controller in filter(None, (group.controller for group in groups)):
            if now >= self._due.get(controller, now):
                self._due[controller] = now + _INTERVAL_SECONDS
                self._touch(controller)

    def _touch(self, controller: InvolvedObject) -> None:
        resource = known_resource("apps/v1", controller.kind)
        patch = {"metadata": {"annotations": {keys.RETRIED: f"{self._api.clock.now():.0f}"}}}
        try:
            self._api.patch(resource, self._namespace, controller.name, "merge", patch)
        except ApiError as error:
            if error.status not in (403, 404):
                raise
            if error.status == 403:
                self._warn_once(
                    f"no permission to patch {resource.plural}, so a pod that a quota refused "
                    "may come up to 17 minutes after there is room for it"
                )
