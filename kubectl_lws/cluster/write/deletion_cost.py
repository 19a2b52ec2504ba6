"""Chooses the groups that an LWS with Hash identity loses when its replicas go down.

Its ReplicaSet removes leaders without a node first, then Pending ones, then those that are not Ready.
The annotation pod-deletion-cost decides only among the leaders that are equal in all three.
"""

from collections.abc import Callable, Collection
from functools import cache

from kubectl_lws import keys
from kubectl_lws.cluster.kube.api import Api
from kubectl_lws.cluster.kube.errors import ApiError, Stale
from kubectl_lws.cluster.kube.resources import PODS
from kubectl_lws.cluster.observe.lws import LiveLws
from kubectl_lws.cluster.observe.placement import REMOVE_FIRST
from kubectl_lws.cluster.observe.pods import Pod
from kubectl_lws.model.types import pod_templates
from kubectl_lws.objects import annotations_of

_COUNTED = ("Pending", "Unknown", "Running")


def _leaders(live: LiveLws) -> list[Pod]:
    """The leader pods that the ReplicaSet counts as active."""
    leaders = (group.leader for group in live.groups.values())
    return [leader for leader in leaders if leader and leader.placement.phase in _COUNTED]


class DeletionCosts:
    def __init__(self, api: Api, warn: Callable[[str], None]) -> None:
        self._api, self._warn_once = api, cache(warn)
        # By UID, what we last wrote, since the snapshot lags behind our writes.
        self._marks: dict[str, bool] = {}

    def mark(self, live: LiveLws, groups: Collection[str]) -> bool:
        """Marks the leaders of `groups` for removal, and unmarks the others. False if RBAC forbids it."""
        leader_template = next(iter(pod_templates(live.spec).values()))
        own = annotations_of(leader_template).get(keys.DELETION_COST)
        try:
            for leader in _leaders(live):
                chosen = leader.group in groups
                if chosen != self._marks.get(leader.uid, leader.placement.marked):
                    cost = REMOVE_FIRST if chosen else own
                    patch = {"metadata": {"annotations": {keys.DELETION_COST: cost}}}
                    self._api.patch(PODS, leader.namespace, leader.name, "merge", patch)
                    self._marks[leader.uid] = chosen
        except ApiError as error:
            if error.status == 404:
                raise Stale(409, str(error)) from None
            if error.status != 403:
                raise
            self._warn_once(
                "no permission to patch pods, so a scale-down may remove a Hash group "
                "that is starting instead of one that has no room"
            )
            return False
        return True
