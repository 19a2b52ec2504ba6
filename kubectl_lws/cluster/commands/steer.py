"""`rollout pause`, `resume` and `promote`. They edit the record, which a running driver watches."""

from kubectl_lws import keys
from kubectl_lws.cluster.kube.api import Api
from kubectl_lws.cluster.observe.observer import Observer
from kubectl_lws.cluster.observe.snapshot import Snapshot
from kubectl_lws.cluster.state import edits
from kubectl_lws.cluster.state.lease import holder
from kubectl_lws.cluster.state.record import Phase, Record
from kubectl_lws.cluster.state.store import edit_record
from kubectl_lws.errors import ClusterError


def applied_set(api: Api, namespace: str, name: str) -> Snapshot:
    """A snapshot of a set that has a history."""
    snapshot = Observer(api, namespace, name).snapshot()
    if not snapshot.record().history:
        cause = f"{name} has no rollout record ({keys.state_name(name)}) in the namespace {namespace}"
        raise ClusterError(f"{cause}; check the name and -n, or run `kubectl lws apply` first")
    return snapshot


def steer(api: Api, namespace: str, name: str, request: edits.Request) -> bool:
    """Returns whether a driver is running to act on it."""
    snapshot = applied_set(api, namespace, name)

    def edit(record: Record) -> Record:
        if request is edits.Request.PROMOTE and not (record.pause_since or record.paused):
            fix = (
                "lower or remove its partition and apply again"
                if record.phase == Phase.PINNED
                else "there is nothing to promote"
            )
            raise ClusterError(f"{name} is {record.phase}, not waiting at a pause; {fix}")
        return edits.steer(record, request, api.clock.now())

    edit_record(api, snapshot.key, edit)
    return holder(snapshot.lease, api.clock.now()) is not None
