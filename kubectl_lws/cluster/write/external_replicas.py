"""Keeps Flux from resetting an External role to 1 replica.

Flux takes over the fields of every field manager whose name starts with `kubectl`, as ours does, and then
removes those that git lacks. An External role's `replicas` is such a field. The server keeps a field while
any manager owns it, so we give it a second owner, which Flux leaves alone. Renaming our own manager would
lock the driver out of every installed guard.
"""

from collections.abc import Callable, Iterable

from kubectl_lws import keys
from kubectl_lws.cluster.kube.api import Api
from kubectl_lws.cluster.kube.resources import LWS
from kubectl_lws.cluster.observe.lws import LiveLws
from kubectl_lws.model.types import DisaggregatedSet
from kubectl_lws.objects import Obj


def protect_replicas(
    api: Api, dset: DisaggregatedSet, lives: Iterable[LiveLws], on_write: Callable[[Obj], None]
) -> None:
    """Whoever changes a field becomes its only manager, so call this again after each resize."""
    external = {role.name for role in dset.roles if role.replicas is None}
    for live in lives:
        # An autoscaler writes through the scale subresource, whose managers Flux leaves alone too.
        protected = keys.REPLICAS_MANAGER in live.replicas_managers or live.scaled_by is not None
        if live.role in external and not live.deleted and not protected:
            # Applying the current value shares the field. Without force, a stale value is a conflict.
            claim = {
                "apiVersion": keys.LWS_API,
                "kind": keys.LWS_KIND,
                "metadata": {"name": live.name, "uid": live.uid},
                "spec": {"replicas": live.replicas},
            }
            path, style = LWS.path(dset.namespace, live.name), "application/apply-patch+yaml"
            on_write(api.request("PATCH", path, claim, style, fieldManager=keys.REPLICAS_MANAGER))
