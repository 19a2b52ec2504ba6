"""The record as it is stored in the ConfigMap `<set>-lws-state`.

Other releases read and write the same data. docs/compatibility.md describes the format.
"""

import json

from kubectl_lws import keys
from kubectl_lws.cluster.state.record import (
    HISTORY_LENGTH,
    Condition,
    ConfigRef,
    Entry,
    PodHealth,
    Record,
)
from kubectl_lws.errors import ClusterError
from kubectl_lws.objects import Obj, name_of, without

FORMAT = "1"
# A ConfigMap holds 1 MiB.
_MOST_BYTES = 900_000


def decode(config_map: Obj | None) -> Record:
    """A damaged record counts as lost, which a rollout survives."""
    data = (config_map or {}).get("data") or {}
    if config_map and data.get("format", FORMAT) != FORMAT:
        raise ClusterError(
            f"{name_of(config_map)} has format {data['format']}, "
            "which this release cannot read; upgrade kubectl-lws"
        )
    try:
        return _record(json.loads(data["state"]))
    except (LookupError, ValueError, TypeError, AttributeError):
        return Record()


def _record(stored: Obj) -> Record:
    message, failure = str(stored.get("message", "")), stored.get("failure")
    return Record(
        generation=int(stored.get("generation", 0)),
        phase=str(stored.get("phase", "")),
        message=message,
        # Format 1 began with no field for this.
        blocked=message.startswith("blocked: "),
        paused=bool(stored.get("paused")),
        steps_passed=int(stored.get("stepsPassed", 0)),
        pause_since=float(stored.get("pauseSince", 0)),
        sizes={revision: _counts(roles) for revision, roles in stored.get("sizes", {}).items()},
        targets=_counts(stored.get("targets", {})),
        failure=_pod_health(failure) if failure else None,
        conditions=tuple(map(decode_condition, stored.get("conditions", ()))),
        kept=tuple(ConfigRef(kind=kind, name=name) for kind, name in stored.get("kept", ())),
        history=tuple(map(_entry, stored.get("history", ()))),
    )


def _counts(stored: Obj) -> dict[str, int]:
    return {role: int(groups) for role, groups in stored.items()}


def _pod_health(stored: Obj) -> PodHealth:
    return PodHealth(ready=int(stored.get("readyPods", 0)), troubled=int(stored.get("troubledPods", 0)))


def decode_condition(stored: Obj) -> Condition:
    return Condition(
        type=stored.get("type", ""),
        status=stored.get("status", ""),
        since=stored.get("lastTransitionTime", ""),
    )


def _entry(stored: Obj) -> Entry:
    entry = Entry(
        number=int(stored["number"]),
        revision=stored["revision"],
        strategy=stored.get("strategy", ""),
        time=stored.get("time", ""),
        outcome=stored.get("outcome", ""),
        manifests=stored["manifests"],
        unknown=without(stored, "number", "revision", "strategy", "time", "outcome", "manifests"),
    )
    if not (entry.number and entry.revision and entry.set_manifest["kind"] == keys.SET_KIND):
        raise ValueError("not a history entry")
    return entry


def encode(record: Record) -> dict[str, str]:
    """The ConfigMap's data. The oldest history entries give way to the limits on length and size."""
    failure = record.failure
    stored: Obj = {
        "generation": record.generation,
        "phase": record.phase,
        "message": record.message,
        "paused": record.paused,
        "stepsPassed": record.steps_passed,
        "pauseSince": record.pause_since,
        "sizes": record.sizes,
        "targets": record.targets,
        "failure": {"readyPods": failure.ready, "troubledPods": failure.troubled} if failure else {},
        "conditions": list(map(encode_condition, record.conditions)),
        "kept": [[config.kind, config.name] for config in record.kept],
        "history": list(map(encode_entry, record.history[-HISTORY_LENGTH:])),
    }
    while len(text := json.dumps(stored, separators=(",", ":"))) > _MOST_BYTES and stored["history"]:
        del stored["history"][0]
    return {"format": FORMAT, "state": text}


def encode_condition(condition: Condition) -> Obj:
    return {"type": condition.type, "status": condition.status, "lastTransitionTime": condition.since}


def encode_entry(entry: Entry) -> Obj:
    return {
        "number": entry.number,
        "revision": entry.revision,
        "strategy": entry.strategy,
        "time": entry.time,
        "outcome": entry.outcome,
        "manifests": entry.manifests,
        **entry.unknown,
    }
