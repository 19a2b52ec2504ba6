"""What other objects than its pods tell of a group that has no room: Events, Workloads and queues."""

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
    """By name. A name that is absent has not been read, and one with None does not exist."""

    # The newest first.
    events: Mapping[InvolvedObject, list[Event]] = field(default_factory=dict)
    workloads: Mapping[str, Obj | None] = field(default_factory=dict)
    # Volcano's.
    pod_groups: Mapping[str, Obj] = field(default_factory=dict)
    queues: Mapping[str, Obj | None] = field(default_factory=dict)
    # Whether we asked for a Workload and were refused.
    workloads_hidden: bool = False

    def about(self, kind: str, name: str) -> list[Event]:
        return self.events.get(InvolvedObject(kind=kind, name=name), [])


def digest_events(objects: list[Obj]) -> dict[InvolvedObject, list[Event]]:
    found: dict[InvolvedObject, list[Event]] = {}
    # Most times are whole seconds. A name ends in the nanoseconds of its creation, and so breaks the ties.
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
