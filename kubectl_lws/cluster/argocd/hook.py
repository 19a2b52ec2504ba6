"""The driver as Argo CD's Sync hook.

Argo CD prunes a tracked object that has left git, unless it has an owner. So the hook's ConfigMap `<set>-lws`
owns whatever must outlive a sync and still be deleted with the set.
"""

from contextlib import suppress

from kubectl_lws import keys
from kubectl_lws.cluster.argocd.job import find_job
from kubectl_lws.cluster.driver.mode import Mode
from kubectl_lws.cluster.kube.api import Api
from kubectl_lws.cluster.kube.resources import CONFIG_MAPS
from kubectl_lws.cluster.observe.appliers import in_cluster_driver
from kubectl_lws.cluster.observe.snapshot import Snapshot
from kubectl_lws.cluster.pod.mode import InPod
from kubectl_lws.cluster.status.outcome import Reason
from kubectl_lws.cluster.write.owners import owner_reference
from kubectl_lws.errors import ClusterError
from kubectl_lws.model.types import DisaggregatedSet
from kubectl_lws.objects import Obj, annotations_of, dig
from kubectl_lws.render.deployment import INPUT_FILE
from kubectl_lws.render.waves import mark_own


class _UnderHook(Mode):
    """The marks and owners of a set that uses the hook, whoever runs the driver."""

    applies_other_objects = applies_budgets = False

    def mark(self, obj: Obj, dset: DisaggregatedSet) -> Obj:
        return mark_own(obj, dset)

    def owner(self, api: Api, dset: DisaggregatedSet) -> Obj:
        name = keys.base_name(dset.name)
        if (found := api.get(CONFIG_MAPS, dset.namespace, name)) is None:
            raise ClusterError(f"the hook's ConfigMap {name} is missing; sync the whole Application")
        return owner_reference(found)


class Hook(_UnderHook, InPod):
    """Argo CD starts no other sync, not even a revert, until the hook has ended."""

    exempt_from_deadline = frozenset({Reason.PAUSED_AT_STEP, Reason.CHECKING})

    def report_failure(self, api: Api, dset: DisaggregatedSet, message: str) -> None:
        with suppress(ClusterError):
            job = find_job(api, dset.namespace, keys.job_name(dset.name))
            # Argo CD never prunes a hook, so without an owner a failed Job would outlive its set.
            with suppress(ClusterError):
                job.set_owner(self.owner(api, dset))
            job.fail(message)


class HookByHand(_UnderHook):
    """A person's command on a set that uses the hook."""

    # Once a pin has synced, self-heal would apply the LWS from git again, without the driver.
    aborts_at_pin = False


def _job_owners(snapshot: Snapshot) -> set[str]:
    """The kinds of the Job's objects that own the record."""
    owners = dig(snapshot.state, "metadata", "ownerReferences") or ()
    return {owner["kind"] for owner in owners if owner["name"] == keys.base_name(snapshot.name)}


def hook_by_hand(snapshot: Snapshot) -> Mode | None:
    """None unless the set uses the hook."""
    return HookByHand() if "ConfigMap" in _job_owners(snapshot) else None


def managed_by(api: Api, snapshot: Snapshot) -> str | None:
    """The tool that would undo a person's change to the set. With `driver=false` Argo CD applies the LWS."""
    if driver := in_cluster_driver(api, snapshot.key):
        return driver.applier
    tracked = any(keys.TRACKING_ID in annotations_of(live.obj) for live in snapshot.lws.values())
    source = api.get(CONFIG_MAPS, snapshot.namespace, keys.base_name(snapshot.name), absent=(403, 404))
    has_job = _job_owners(snapshot) and not dig(source, "data", INPUT_FILE)
    return "Argo CD" if tracked or has_job else None
