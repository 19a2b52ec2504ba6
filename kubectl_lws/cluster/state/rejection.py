"""A release that was aborted, or that failed under `on-failure: rollback`, and who may start it again."""

from dataclasses import replace
from enum import Enum, auto

from kubectl_lws.cluster.clock import timestamp
from kubectl_lws.cluster.state.record import HistoryEntry, Record, Rejection
from kubectl_lws.model.revision.hashing import digest
from kubectl_lws.model.types import DisaggregatedSet
from kubectl_lws.objects import Obj


class Attempt(Enum):
    """Who starts a driver."""

    # Argo CD, with its retries and self-heal. It never starts a rejected set.
    AUTOMATIC = auto()
    # A person's `apply`. It does, but first finishes a rollback that was cut short.
    BY_HAND = auto()
    # `rollout retry`, which always does.
    RETRY = auto()


def _digest(manifests: list[Obj]) -> str:
    return digest(manifests, 16)


def can_roll_back(record: Record) -> bool:
    """Whether there is a stable revision, and the set as last applied is another."""
    return record.stable is not None and record.stable is not record.history[-1]


def reject(record: Record, cause: str, now: float) -> Record:
    """Rejects the set as last applied. The stable revision never is, so no set flaps between two."""
    if not record.history or record.rejection or record.stable is record.history[-1]:
        return record
    last, stable = record.history[-1], record.stable
    hashes = stable.revision.split(",") if stable else []
    rejection = Rejection(
        revision=last.revision,
        digest=_digest(last.manifests),
        cause=cause,
        time=timestamp(now),
        settled=not can_roll_back(record),
        sizes={role: size for name in hashes for role, size in record.sizes.get(name, {}).items()},
        slices=stable.set_manifest["spec"].get("slices", 1) if stable else 0,
    )
    return replace(record, rejection=rejection, paused=False)


def rejecting(record: Record, manifests: list[Obj]) -> Record:
    """The rejected release is now known by these manifests."""
    return replace(
        record, rejection=record.rejection and replace(record.rejection, digest=_digest(manifests))
    )


def settle(record: Record) -> Record:
    """The way back has ended, well or not."""
    return replace(record, rejection=replace(record.rejection, settled=True)) if record.rejection else record


def is_rejected(record: Record, dset: DisaggregatedSet) -> bool:
    """Any change to the set, even one that keeps the revision, makes it a new release."""
    return record.rejection is not None and record.rejection.digest == _digest(dset.resolved())


def is_refused(record: Record, dset: DisaggregatedSet, attempt: Attempt) -> bool:
    """Whether the rejection keeps this attempt from starting `dset`."""
    if not (record.rejection and is_rejected(record, dset)) or attempt is Attempt.RETRY:
        return False
    return attempt is Attempt.AUTOMATIC or not record.rejection.settled


def rejected_entry(record: Record) -> HistoryEntry | None:
    wanted = record.rejection and record.rejection.digest
    return next((entry for entry in record.history if _digest(entry.manifests) == wanted), None)
