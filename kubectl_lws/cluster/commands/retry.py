"""The sets that `rollout retry` and `rollout restart` apply."""

from kubectl_lws import keys
from kubectl_lws.cluster.commands.rollback import resized
from kubectl_lws.cluster.kube.api import Api
from kubectl_lws.cluster.kube.resources import LEASES
from kubectl_lws.cluster.observe.snapshot import Snapshot
from kubectl_lws.cluster.state.history import rendering_of
from kubectl_lws.cluster.state.lease import LEASE_SECONDS, holder
from kubectl_lws.cluster.state.record import Phase
from kubectl_lws.cluster.state.rejection import rejected_entry
from kubectl_lws.cluster.status.desired import last_applied
from kubectl_lws.errors import ClusterError
from kubectl_lws.objects import annotate, dig
from kubectl_lws.render.core import Rendering
from kubectl_lws.text import command

RESTART = f"{keys.PREFIX}restart"


def to_retry(api: Api, snapshot: Snapshot) -> Rendering:
    """The release that was rejected, or else the one that failed or has lost its driver."""
    record, name = snapshot.record(), snapshot.name
    entry = rejected_entry(record) if record.rejection else record.history[-1]
    if entry is None:
        raise ClusterError(f"the history of {name} no longer has the rejected set; apply it from its file")
    if (
        not record.rejection
        and record.phase != Phase.FAILED
        and (record.finished or _is_driven(api, snapshot))
    ):
        raise ClusterError(
            f"{name} is {record.phase}, and has no failed, aborted or stopped rollout to retry"
        )
    return rendering_of(snapshot.namespace, entry, entry.manifests)


def _is_driven(api: Api, snapshot: Snapshot) -> bool:
    """A driver that was killed holds the Lease until that expires. One that runs renews it before then."""
    lease = snapshot.lease
    while driver := holder(lease, api.clock.now()):
        if dig(lease, "spec", "renewTime") != dig(snapshot.lease, "spec", "renewTime"):
            return True
        api.on_retry(f"waiting up to {LEASE_SECONDS}s to see whether the driver {driver} still runs")
        api.sleep(0.5)
        lease = api.get(LEASES, snapshot.namespace, keys.base_name(snapshot.name))
    return False


def to_restart(snapshot: Snapshot, value: str) -> Rendering:
    """The set as last applied, at its live size, with a new `restart` value."""
    record, name = snapshot.record(), snapshot.name
    if record.phase not in (Phase.COMPLETE, Phase.FAILED):
        fix = f"let it finish, or end it with {command('rollout abort', snapshot)}"
        raise ClusterError(f"the rollout of {name} is {record.phase}; {fix}")
    if last_applied(snapshot, record) is None:
        cause = f"{name} has changed since the last `kubectl lws apply`, and a restart would undo that"
        raise ClusterError(f"{cause}; give {RESTART} a new value in its file instead")
    manifest, *autoscalers = resized(snapshot, record.history[-1])
    return rendering_of(
        snapshot.namespace, record.history[-1], [annotate(manifest, {RESTART: value}), *autoscalers]
    )
