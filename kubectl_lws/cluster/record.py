"""The driver's record, in the ConfigMap `<set>-lws-state`: what pods cannot tell.

Later releases must read what this one writes. docs/compatibility.md describes the format.
"""

import json
from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass, field, fields
from datetime import UTC, datetime
from typing import Any

from kubectl_lws import keys
from kubectl_lws.cluster.kube.api import CONFIG_MAPS, Api, despite_conflicts
from kubectl_lws.errors import ClusterError
from kubectl_lws.objects import Obj, manifest, name_of, put

FORMAT = "1"
HISTORY_LENGTH = 10
_MOST_BYTES = 900_000

PROGRESSING, PAUSED, PINNED, COMPLETE, FAILED = "Progressing", "Paused", "Pinned", "Complete", "Failed"


def timestamp(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


@dataclass
class Record:
    generation: int = 0
    phase: str = ""
    message: str = ""
    paused: bool = False
    # How many of the set's steps are over, and since when the next, a pause, has been waiting.
    steps_passed: int = 0
    pause_since: float = 0.0
    # By revision, oldest first: each role's intended size.
    sizes: dict[str, dict[str, int]] = field(default_factory=dict)
    # External roles' sizes from before any surge.
    targets: dict[str, int] = field(default_factory=dict)
    failure: dict[str, int] = field(default_factory=dict)
    conditions: list[Obj] = field(default_factory=list)
    # The kind and name of each ConfigMap and Secret that is kept from pruning for a pin.
    kept: list[list[str]] = field(default_factory=list)
    # Oldest first. The last entry holds the set as last applied.
    history: list[Obj] = field(default_factory=list)

    @property
    def finished(self) -> bool:
        return self.phase in ("", PINNED, COMPLETE)


def _json_name(name: str) -> str:
    first, *rest = name.split("_")
    return first + "".join(map(str.capitalize, rest))


def decode(config_map: Obj | None) -> Record:
    """A damaged record counts as lost, which a rollout survives."""
    data = (config_map or {}).get("data") or {}
    if config_map and data.get("format", FORMAT) != FORMAT:
        raise ClusterError(
            f"{name_of(config_map)} has format {data['format']}, "
            "which this release cannot read; upgrade kubectl-lws"
        )
    record = Record()
    try:
        stored = json.loads(data["state"])
        for entry in fields(Record):
            value = stored.get(_json_name(entry.name), getattr(record, entry.name))
            setattr(record, entry.name, type(getattr(record, entry.name))(value))
        record.sizes = {
            revision: {role: int(n) for role, n in roles.items()} for revision, roles in record.sizes.items()
        }
        if not all(
            entry["manifests"][0]["kind"] == keys.SET_KIND and entry["number"] and entry["revision"]
            for entry in record.history
        ):
            return Record()
    except (LookupError, ValueError, TypeError, AttributeError):
        return Record()
    return record


def encode(record: Record) -> dict[str, str]:
    stored: dict[str, Any] = {_json_name(entry.name): getattr(record, entry.name) for entry in fields(Record)}
    stored["history"] = record.history[-HISTORY_LENGTH:]
    while len(text := json.dumps(stored, separators=(",", ":"))) > _MOST_BYTES and stored["history"]:
        stored["history"] = stored["history"][1:]
    return {"format": FORMAT, "state": text}


def change_record(
    api: Api,
    namespace: str,
    set_name: str,
    edit: Callable[[Record], None],
    *,
    fallback: Record | None = None,
    owner: Obj | None = None,
) -> Obj | None:
    """Edit the stored record, and return its ConfigMap. If there is none, `fallback` starts one."""

    def attempt() -> Obj | None:
        name = keys.state_name(set_name)
        stored = api.get(CONFIG_MAPS, namespace, name)
        record = decode(stored) if stored else deepcopy(fallback)
        if record is None:
            return None
        edit(record)
        wanted = {
            **(stored or manifest("v1", "ConfigMap", name, namespace, keys.owned_labels(set_name))),
            "data": encode(record),
        }
        if owner:
            wanted = put(wanted, ("metadata", "ownerReferences"), [owner])
        if stored is None:
            return api.create(CONFIG_MAPS, namespace, wanted)
        return stored if wanted == stored else api.update(CONFIG_MAPS, namespace, wanted)

    return despite_conflicts(attempt)
