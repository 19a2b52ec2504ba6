"""The record as it is stored in the ConfigMap `<set>-lws-state`.

Other releases read and write the same data. docs/compatibility.md describes the format.
"""

import base64
import json
import lzma
from dataclasses import replace
from functools import lru_cache
from typing import TypeVar

from kubectl_lws import keys
from kubectl_lws.cluster.state.record import (
    HISTORY_LENGTH,
    Analysis,
    Budgets,
    CheckResults,
    Condition,
    DriverInput,
    GroupFailures,
    HistoryEntry,
    Phase,
    PodHealth,
    Record,
    Rejection,
)
from kubectl_lws.errors import ClusterError
from kubectl_lws.model.mounts import Config
from kubectl_lws.objects import Obj, name_of, without

# The parts whose fields are all plain values, each stored under its own name.
Flat = TypeVar("Flat", Budgets, DriverInput, Analysis, CheckResults, GroupFailures, Rejection)

# Fields that are left out while empty, so that what an earlier release wrote is written back as it came.
_ADDED: dict[type, tuple[str, ...]] = {Rejection: ("sizes", "slices"), GroupFailures: ("detail",)}

FORMAT = "1"
# A ConfigMap holds 1 MiB. A history that needs more than the first figure is compressed.
_PLAIN_BYTES, _MOST_BYTES = 900_000, 1_040_000
# For the checks' results and the failures of a rollout.
_RESERVE_BYTES = 50_000
_COMPRESSED = "history.xz"
# The dictionary spans two sets, so that what they share is stored once.
_FILTERS = ({"id": lzma.FILTER_LZMA2, "preset": 1, "dict_size": 2**23},)


def decode(config_map: Obj | None) -> Record:
    """A damaged record counts as lost, which a rollout survives."""
    data = (config_map or {}).get("data") or {}
    if config_map and data.get("format", FORMAT) != FORMAT:
        raise ClusterError(
            f"{name_of(config_map)} has format {data['format']}, "
            "which this release cannot read; upgrade kubectl-lws"
        )
    return _decoded(data.get("state", ""), data.get(_COMPRESSED, ""))


@lru_cache(maxsize=8)
def _decoded(state: str, compressed: str) -> Record:
    """Cached, since a driver reads the same record several times in each pass."""
    try:
        record = _record(json.loads(state))
        extra = json.loads(lzma.decompress(base64.b85decode(compressed))) if compressed else {}
        # An earlier release leaves that key as it is when it applies another set.
        if extra.get("generation") != record.generation:
            return record
        plain = {entry.number for entry in record.history}
        earlier = (entry for entry in map(_entry, extra["history"]) if entry.number not in plain)
        return replace(record, history=(*earlier, *record.history))
    except (LookupError, ValueError, TypeError, AttributeError, lzma.LZMAError):
        return Record()


def _record(stored: Obj) -> Record:
    # Each field is taken out as it is read, which leaves the unknown ones.
    rest = {**stored}
    message, failure = str(rest.pop("message", "")), rest.pop("failure", None)
    trial, rejection = rest.pop("trial", None), rest.pop("rejection", None)
    return Record(
        generation=int(rest.pop("generation", 0)),
        phase=str(rest.pop("phase", "")),
        message=message,
        # The first release has no such field, and says it only in the message.
        blocked=bool(rest.pop("blocked", message.startswith("blocked: "))),
        paused=bool(rest.pop("paused", False)),
        promoted=bool(rest.pop("promoted", False)),
        budgets=_flat(Budgets, budgets) if (budgets := rest.pop("budgets", None)) else None,
        steps_passed=int(rest.pop("stepsPassed", 0)),
        pause_since=float(rest.pop("pauseSince", 0)),
        sizes={revision: _counts(roles) for revision, roles in rest.pop("sizes", {}).items()},
        served={revision: bool(flag) for revision, flag in rest.pop("served", {}).items()},
        targets=_counts(rest.pop("targets", {})),
        asked=_counts(rest.pop("asked", {})),
        grown=_counts(rest.pop("grown", {})),
        thawed=_counts(rest.pop("thawed", {})),
        analysis=_flat(Analysis, trial) if trial else None,
        check_results=tuple(_flat(CheckResults, each) for each in rest.pop("tallies", ())),
        failures=tuple(_flat(GroupFailures, each) for each in rest.pop("groupFailures", ())),
        rejection=_flat(Rejection, rejection) if rejection else None,
        input=_flat(DriverInput, rest.pop("input", {})),
        failure=_pod_health(failure) if failure else None,
        conditions=tuple(map(decode_condition, rest.pop("conditions", ()))),
        kept=tuple(Config(kind=kind, name=name) for kind, name in rest.pop("kept", ())),
        history=tuple(map(_entry, rest.pop("history", ()))),
        unknown=rest,
    )


def _counts(stored: Obj) -> dict[str, int]:
    return {role: int(groups) for role, groups in stored.items()}


def _flat(kind: type[Flat], stored: Obj) -> Flat:
    rest, defaults = {**stored}, without(vars(kind()), "unknown")
    known = {name: type(default)(rest.pop(name, default)) for name, default in defaults.items()}
    return kind(**known, unknown=rest)


def _stored_flat(part: Flat) -> Obj:
    absent = [name for name in _ADDED.get(type(part), ()) if not getattr(part, name)]
    return {**without(vars(part), "unknown", *absent), **part.unknown}


def _pod_health(stored: Obj) -> PodHealth:
    rest = {**stored}
    return PodHealth(
        ready=int(rest.pop("readyPods", 0)), troubled=int(rest.pop("troubledPods", 0)), unknown=rest
    )


def decode_condition(stored: Obj) -> Condition:
    rest = {**stored}
    return Condition(
        type=rest.pop("type", ""),
        status=rest.pop("status", ""),
        since=rest.pop("lastTransitionTime", ""),
        unknown=rest,
    )


def _entry(stored: Obj) -> HistoryEntry:
    rest = {**stored}
    number, outcome = int(rest.pop("number")), rest.pop("outcome", "")
    completed_as = int(rest.pop("completedAs", 0))
    entry = HistoryEntry(
        number=number,
        revision=rest.pop("revision"),
        strategy=rest.pop("strategy", ""),
        time=rest.pop("time", ""),
        outcome=outcome,
        # The first release shows a completion only in the outcome.
        completed_as=number if outcome == Phase.COMPLETE else completed_as,
        cause=str(rest.pop("cause", "")),
        ended=str(rest.pop("ended", "")),
        first_live=str(rest.pop("firstLive", "")),
        checks=tuple(_flat(CheckResults, each) for each in rest.pop("tallies", ())),
        manifests=rest.pop("manifests"),
        unknown=rest,
    )
    if not (entry.number and entry.revision and entry.set_manifest["kind"] == keys.SET_KIND):
        raise ValueError("not a history entry")
    return entry


def encode(record: Record, data: dict[str, str] | None = None, reserve: int = 0) -> dict[str, str]:
    """The ConfigMap's data, with the other keys of its present `data`, and `reserve` bytes to spare."""
    others = without(data or {}, "format", "state", _COMPRESSED)
    history, last = list(record.history), record.history[-1:]
    # The oldest entries make room first. The stable revision is the way back, however many have failed since.
    expendable = sorted(history, key=lambda entry: (entry in last, entry is record.stable))

    def data_with(plain: list[HistoryEntry], **compressed: str) -> dict[str, str]:
        return {**others, "format": FORMAT, "state": _json(_stored(record, plain)), **compressed}

    while True:
        if len(history) <= HISTORY_LENGTH and (
            _size(plain := data_with(history)) <= _PLAIN_BYTES or not history
        ):
            return plain
        if len(history) <= 2:
            entries = _json({"generation": record.generation, "history": list(map(encode_entry, history))})
            # Earlier releases read only what is plain, so they get the set as last applied if it fits.
            for kept in (history[-1:], []):
                packed = data_with(kept, **{_COMPRESSED: _compressed(entries)})
                if _size(packed) + reserve <= _MOST_BYTES:
                    return packed
        history.remove(expendable.pop(0))


def has_room(record: Record, data: dict[str, str] | None) -> bool:
    """Whether the stable revision and the set as last applied can both be kept, all through a rollout."""
    stored = decode({"data": encode(record, data, _RESERVE_BYTES)})
    return bool(stored.history) and stored.stable == record.stable


def _json(value: Obj) -> str:
    # Only a lone surrogate cannot be encoded, and its replacement is JSON's own escape for it.
    return (
        json.dumps(value, separators=(",", ":"), ensure_ascii=False)
        .encode(errors="backslashreplace")
        .decode()
    )


def _size(data: dict[str, str]) -> int:
    return sum(len(value.encode()) for value in data.values())


@lru_cache(maxsize=4)
def _compressed(text: str) -> str:
    return base64.b85encode(lzma.compress(text.encode(), filters=_FILTERS)).decode()


def _stored(record: Record, history: list[HistoryEntry]) -> Obj:
    of_gates = {
        "promoted": record.promoted,
        "budgets": record.budgets and _stored_flat(record.budgets),
        "asked": record.asked,
        "grown": record.grown,
        "thawed": record.thawed,
        "trial": record.analysis and _stored_flat(record.analysis),
        "tallies": list(map(_stored_flat, record.check_results)),
        "groupFailures": list(map(_stored_flat, record.failures)),
        "input": record.input != DriverInput() and _stored_flat(record.input),
        "rejection": record.rejection and _stored_flat(record.rejection),
    }
    return {
        "generation": record.generation,
        "phase": record.phase,
        "message": record.message,
        **({"blocked": True} if record.blocked else {}),
        "paused": record.paused,
        "stepsPassed": record.steps_passed,
        "pauseSince": record.pause_since,
        "sizes": record.sizes,
        **({"served": record.served} if record.served else {}),
        "targets": record.targets,
        **{name: value for name, value in of_gates.items() if value},
        "failure": _stored_health(record.failure) if record.failure else {},
        "conditions": list(map(encode_condition, record.conditions)),
        "kept": [[config.kind, config.name] for config in record.kept],
        "history": list(map(encode_entry, history)),
        **record.unknown,
    }


def _stored_health(pods: PodHealth) -> Obj:
    return {"readyPods": pods.ready, "troubledPods": pods.troubled, **pods.unknown}


def encode_condition(condition: Condition) -> Obj:
    since = {"lastTransitionTime": condition.since} if condition.since else {}
    return {"type": condition.type, "status": condition.status, **since, **condition.unknown}


def encode_entry(entry: HistoryEntry) -> Obj:
    optional = {
        "completedAs": entry.completed_as,
        "cause": entry.cause,
        "ended": entry.ended,
        "firstLive": entry.first_live,
        "tallies": list(map(_stored_flat, entry.checks)),
    }
    return {
        "number": entry.number,
        "revision": entry.revision,
        "strategy": entry.strategy,
        "time": entry.time,
        "outcome": entry.outcome,
        **{name: value for name, value in optional.items() if value},
        "manifests": entry.manifests,
        **entry.unknown,
    }
