"""`rollout pause`, `resume` and `promote`. They edit the record, which a running driver watches."""

from collections.abc import Callable

from kubectl_lws import keys
from kubectl_lws.cluster.clock import countdown
from kubectl_lws.cluster.kube.api import Api
from kubectl_lws.cluster.observe.observer import Observer
from kubectl_lws.cluster.observe.snapshot import Snapshot
from kubectl_lws.cluster.state import edits
from kubectl_lws.cluster.state.lease import holder
from kubectl_lws.cluster.state.record import Phase, Record
from kubectl_lws.cluster.state.store import edit_record
from kubectl_lws.cluster.status.explain import rejection_words
from kubectl_lws.errors import ClusterError
from kubectl_lws.text import command

# A running driver writes a deleted record again in its next pass.
_RESTORE_SECONDS = 5


def applied_set(api: Api, namespace: str, name: str) -> Snapshot:
    """A snapshot of a set that has a history."""
    snapshot, left = Observer(api, namespace, name).snapshot(), countdown(api.clock, _RESTORE_SECONDS)
    while not snapshot.record().history and holder(snapshot.lease, snapshot.at) and left() > 0:
        api.on_retry(f"waiting for the driver of {name} to write its record")
        api.clock.wait(0.5)
        snapshot = Observer(api, namespace, name).snapshot()
    if not snapshot.record().history:
        cause = f"{name} has no rollout record ({keys.state_name(name)}) in the namespace {namespace}"
        if snapshot.lws and not snapshot.upstream:
            raise ClusterError(f"{cause}; apply the manifest that you want, new or old")
        raise ClusterError(f"{cause}; check the name and -n, or apply the set first")
    return snapshot


def applied_sets(api: Api, namespace: str | None, wanted: Callable[[Record], bool]) -> list[Snapshot]:
    """For `--all`. None means every namespace."""
    found = Observer(api, namespace, None).snapshots()
    return [each for each in found if not each.upstream and each.record().history and wanted(each.record())]


def steer(api: Api, snapshot: Snapshot, request: edits.Steering) -> bool:
    """Returns whether a driver is running to act on it."""

    def edit(record: Record) -> Record:
        fully, name = request is edits.Steering.PROMOTE_FULLY, snapshot.name
        if fully and record.rejection:
            fix = f"try it again first, with {command('rollout retry', snapshot)}"
            raise ClusterError(f"{name}: {rejection_words(record.rejection)}; {fix}")
        waits = record.pause_since or record.paused
        if (fully and record.finished) or (request is edits.Steering.PROMOTE and not waits):
            fix = (
                "lower or remove its partition and apply again"
                if record.phase == Phase.PINNED
                else "there is nothing to promote"
            )
            raise ClusterError(f"{name} is {record.phase}, not waiting at a pause; {fix}")
        return edits.steer(record, request, api.clock.now())

    edit_record(api, snapshot.key, edit)
    return holder(snapshot.lease, api.clock.now()) is not None
