"""The Events, Kueue Workloads and Volcano queues that explain why a group's pods have no node."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from kubectl_lws.cluster.clock import seconds_of
from kubectl_lws.objects import Obj, dig


class InvolvedObject(NamedTuple):
    """The object that an Event is about."""

    kind: str
    name: str


class Event(NamedTuple):
    subject: InvolvedObject
    subject_uid: str
    reason: str
    source: str
    message: str
    # When it last happened, in Unix seconds.
    at: float


@dataclass(frozen=True, kw_only=True)
class Evidence:
    """Objects by name. A missing name has not been read; a name that maps to None does not exist."""

    # The newest first.
    events: Mapping[InvolvedObject, list[Event]] = field(default_factory=dict)
    workloads: Mapping[str, Obj | None] = field(default_factory=dict)
    # Volcano's.
    pod_groups: Mapping[str, Obj] = field(default_factory=dict)
    queues: Mapping[str, Obj | None] = field(default_factory=dict)
    # Whether RBAC forbids us to read Workloads.
    workloads_hidden: bool = False

    def about(self, kind: str, name: str) -> list[Event]:
        return self.events.get(InvolvedObject(kind=kind, name=name), [])


def digest_events(objects: list[Obj]) -> dict[InvolvedObject, list[Event]]:
    found: dict[InvolvedObject, list[Event]] = {}
    # Most times are whole seconds. Ties go by name, which ends in the nanosecond of creation.
    for obj in sorted(objects, key=lambda obj: (_last_seen(obj), obj["metadata"]["name"]), reverse=True):
        about = obj["involvedObject"]
        event = Event(
            subject=InvolvedObject(kind=about.get("kind", ""), name=about.get("name", "")),
            subject_uid=about.get("uid", ""),
            reason=obj.get("reason", ""),
            source=dig(obj, "source", "component") or obj.get("reportingComponent", ""),
            message=obj.get("message", ""),
            at=_last_seen(obj),
        )
        found.setdefault(event.subject, []).append(event)
    return found


def _last_seen(event: Obj) -> float:
    """The two Event APIs keep the time in different fields."""
    stamp = dig(event, "series", "lastObservedTime") or event.get("lastTimestamp") or event.get("eventTime")
    return seconds_of(stamp or event["metadata"]["creationTimestamp"])
