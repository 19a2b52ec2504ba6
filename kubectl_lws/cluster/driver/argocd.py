"""What the driver does for the sake of Argo CD's hook and actions.

Argo CD prunes an object that it tracks once git no longer has it, unless the object has an owner. So the hook
makes its ConfigMap `<set>-lws` the owner of whatever must outlive a sync, and yet go when the set does.
"""

from contextlib import suppress

from kubectl_lws import keys
from kubectl_lws.cluster.driver.actions import (
    Action,
    PatchLws,
    RecordKeptConfigs,
    RecordRequest,
    SetConfigOwner,
)
from kubectl_lws.cluster.driver.mode import Mode
from kubectl_lws.cluster.driver.rendered import RenderedSet
from kubectl_lws.cluster.gates.gate import Failure, FailureReason, Gate
from kubectl_lws.cluster.kube.api import Api
from kubectl_lws.cluster.kube.resources import CONFIG_MAPS
from kubectl_lws.cluster.observe.pods import configs_in
from kubectl_lws.cluster.observe.snapshot import Snapshot
from kubectl_lws.cluster.state.edits import Request
from kubectl_lws.cluster.state.record import PodHealth, Record
from kubectl_lws.cluster.state.rejection import Attempt
from kubectl_lws.cluster.status.outcome import Outcome, Reason
from kubectl_lws.cluster.write.job import find_job
from kubectl_lws.cluster.write.lws import Change
from kubectl_lws.errors import ClusterError
from kubectl_lws.model.types import DisaggregatedSet
from kubectl_lws.objects import Obj, annotations_of, dig
from kubectl_lws.render.waves import mark_own


class Hook(Mode):
    """The driver as a Sync hook. Argo CD starts no other sync, not even a revert, until it has ended."""

    applies_other_objects = False
    attempt = Attempt.AUTOMATIC
    exempt_from_deadline = frozenset({Reason.PAUSED_AT_STEP})

    def mark(self, obj: Obj, dset: DisaggregatedSet) -> Obj:
        return mark_own(obj, dset)

    def owner(self, api: Api, dset: DisaggregatedSet) -> Obj:
        name = keys.base_name(dset.name)
        if (found := api.get(CONFIG_MAPS, dset.namespace, name)) is None:
            raise ClusterError(f"the hook's ConfigMap {name} is missing; sync the whole Application")
        return {"apiVersion": "v1", "kind": "ConfigMap", "name": name, "uid": found["metadata"]["uid"]}

    def gates(self, record: Record) -> list[Gate]:
        return [FailedBefore(record.failure)] if record.failure else []

    def report_failure(self, api: Api, dset: DisaggregatedSet, message: str) -> None:
        with suppress(ClusterError):
            job = find_job(api, dset.namespace, keys.job_name(dset.name))
            # Argo CD never prunes a hook, so without an owner a failed Job would outlive its set.
            with suppress(ClusterError):
                job.set_owner(self.owner(api, dset))
            job.fail(message)


class HookByHand(Mode):
    """A person's command on a set that the hook drives. It writes what the Job would, and is no Job."""

    applies_other_objects = False
    # Once a pin has synced, self-heal would apply the LWS from git again, without the driver.
    aborts_at_pin = False

    def mark(self, obj: Obj, dset: DisaggregatedSet) -> Obj:
        return Hook().mark(obj, dset)

    def owner(self, api: Api, dset: DisaggregatedSet) -> Obj:
        return Hook().owner(api, dset)


def _job_owners(snapshot: Snapshot) -> set[str]:
    """The kinds of the Job's objects that own the record."""
    owners = dig(snapshot.state, "metadata", "ownerReferences") or ()
    return {owner["kind"] for owner in owners if owner["name"] == keys.base_name(snapshot.name)}


def hook_by_hand(snapshot: Snapshot) -> Mode | None:
    return HookByHand() if "ConfigMap" in _job_owners(snapshot) else None


def is_managed(snapshot: Snapshot) -> bool:
    """With either driver, and also with `driver=false`, where Argo CD applies the LWS itself."""
    tracked = any(keys.TRACKING_ID in annotations_of(live.obj) for live in snapshot.lws.values())
    return tracked or bool(_job_owners(snapshot))


class FailedBefore:
    """Argo CD retries a failed sync five times, and a revert waits for them all. So a retry fails at its
    first wait, and not a whole deadline later, unless the pods have recovered or the rollout can move."""

    def __init__(self, then: PodHealth) -> None:
        self._then, self._decided = then, False

    def judge(self, snapshot: Snapshot, outcome: Outcome, now: float) -> Failure | None:
        if outcome.reason in (Reason.MOVED, Reason.PAUSED_AT_STEP):
            self._decided = True
        if self._decided or outcome.wrote or not outcome.counts:
            return None
        self._decided, pods = True, snapshot.pod_health()
        if pods.ready > self._then.ready or pods.troubled < self._then.troubled:
            return None
        message = "this rollout failed before, and its pods have not recovered"
        return Failure(reason=FailureReason.FAILED_BEFORE, message=message)


def take_request(snapshot: Snapshot) -> list[Action]:
    """An Argo CD action can edit only the LWS that it is run on, so it leaves its request there as an
    annotation. Any driver obeys it, hook or not."""
    for live in snapshot.lws.values():
        if (word := annotations_of(live.obj).get(keys.REQUEST)) is not None:
            known = [RecordRequest(request=request) for request in Request if request == word]
            return [*known, PatchLws(live=live, change=Change(annotations={keys.REQUEST: None}))]
    return []


def keep_configs(wanted: RenderedSet, snapshot: Snapshot, record: Record, *, pinned: bool) -> list[Action]:
    """Under a pin, keeps the ConfigMaps and Secrets that only the old groups name from being pruned. The
    record lists them, so that any later driver can let them go."""
    if pinned and not wanted.owner:
        return []
    used = {config for pod in snapshot.lws_pods for config in pod.configs} if pinned else set()
    needed = tuple(sorted(used - configs_in([role.template for role in wanted.dset.roles])))
    actions: list[Action] = []
    if unneeded := tuple(config for config in record.kept if config not in needed):
        actions.append(SetConfigOwner(configs=unneeded, owner=None))
    if needed != record.kept:
        actions.append(RecordKeptConfigs(configs=needed))
    if needed:
        actions.append(SetConfigOwner(configs=needed, owner=wanted.owner))
    return actions
