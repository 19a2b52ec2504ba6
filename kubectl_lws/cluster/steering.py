"""Pause, resume and promote. They change the record, which a running driver watches."""

from collections.abc import Callable

from kubectl_lws import keys
from kubectl_lws.cluster.kube.api import Api
from kubectl_lws.cluster.lease import holder
from kubectl_lws.cluster.observer import Observer, Snapshot
from kubectl_lws.cluster.record import PINNED, Record, change_record
from kubectl_lws.errors import ClusterError


def _pause(record: Record) -> None:
    record.paused = True


def _resume(record: Record) -> None:
    record.paused = False


def _promote(record: Record) -> None:
    record.paused = False
    if record.pause_since:
        record.steps_passed, record.pause_since = record.steps_passed + 1, 0.0


REQUESTS: dict[str, Callable[[Record], None]] = {"pause": _pause, "resume": _resume, "promote": _promote}


def recorded(api: Api, namespace: str, name: str) -> tuple[Snapshot, Record]:
    snapshot = Observer(api, namespace, name).snapshot()
    record = snapshot.record()
    if not record.history:
        cause = f"{name} has no rollout record ({keys.state_name(name)}) in the namespace {namespace}"
        raise ClusterError(f"{cause}; check the name and -n, or run `kubectl lws apply` first")
    return snapshot, record


def steer(api: Api, namespace: str, name: str, request: str) -> bool:
    """Returns whether a driver is running to act on it."""
    snapshot, _ = recorded(api, namespace, name)

    def edit(record: Record) -> None:
        if request == "promote" and not (record.pause_since or record.paused):
            fix = (
                "lower or remove its partition and apply again"
                if record.phase == PINNED
                else "there is nothing to promote"
            )
            raise ClusterError(f"{name} is {record.phase}, not waiting at a pause; {fix}")
        REQUESTS[request](record)

    change_record(api, namespace, name, edit)
    return holder(snapshot.lease) is not None
