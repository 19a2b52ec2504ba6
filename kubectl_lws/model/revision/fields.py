"""What is known of each field of an LWS: its type, and what a change of it means.

To support a new field, add a row. If a release has passed the field through without hashing it, do not set
`in_revision`: the same input must keep its revision. A row also applies to everything inside its field.
"""

from collections.abc import Iterable

from kubectl_lws import keys
from kubectl_lws.fast_typing import Any, NamedTuple
from kubectl_lws.model.tables import DEFAULTS
from kubectl_lws.objects import Obj


class Field(NamedTuple):
    name: str
    # In the notation of schema.py.
    type: str
    in_revision: bool = False
    # A change replaces the pods.
    restarts: bool = False
    # LWS refuses a change, so only a new LWS can have another value.
    immutable: bool = False
    # The three above apply to adding or removing the field, and not to what is in it.
    by_presence: bool = False
    # LWS treats these values like an absent field. What a cluster fills in is asked of that cluster.
    unset: tuple[Any, ...] = ()
    # Like `unset`, but a release has hashed these values, so the revision must go on counting them.
    unset_but_hashed: tuple[Any, ...] = ()

    def is_unset(self, value: Any) -> bool:
        return value is None or value in self.unset or value in self.unset_but_hashed


def _table(*rows: Field) -> dict[str, Field]:
    return {row.name: row for row in rows}


GROUP = "leaderWorkerTemplate"

SPEC_FIELDS = _table(
    Field(name="replicas", type="integer"),
    Field(name=GROUP, type="GroupTemplate!", in_revision=True, restarts=True),
    Field(name="rolloutStrategy", type="RolloutStrategy"),
    Field(name="startupPolicy", type="LeaderCreated|LeaderReady", unset=("LeaderCreated",)),
    Field(name="networkConfig", type="NetworkConfig", in_revision=True, restarts=True, unset=({},)),
    Field(
        name="groupIdentity",
        type="Ordinal|Hash",
        in_revision=True,
        restarts=True,
        immutable=True,
        unset=("Ordinal",),
    ),
    Field(name="groupReplacementPolicy", type="string", unset=("PostTermination",)),
    Field(
        name="podTerminationPolicy",
        type="string",
        in_revision=True,
        restarts=True,
        immutable=True,
        unset=("", "Default"),
        unset_but_hashed=("Sequential",),
    ),
    Field(name="scheduling", type="{}any", in_revision=True, restarts=True, immutable=True, by_presence=True),
    # placement.py checks what is in it.
    Field(name="placementPolicy", type="any", restarts=True, unset=({}, {"type": "None"})),
)

# Inside leaderWorkerTemplate, so each is in the revision and restarts pods.
GROUP_FIELDS = _table(
    Field(name="leaderTemplate", type="V1PodTemplateSpec"),
    Field(name="workerTemplate", type="V1PodTemplateSpec!"),
    Field(name="size", type="integer"),
    Field(name="restartPolicy", type="RecreateGroupOnPodRestart|RecreateGroupAfterStart|None|Default"),
    Field(name="subGroupPolicy", type="SubGroupPolicy", immutable=True),
    Field(name="volumeClaimTemplates", type="[]V1PersistentVolumeClaim", immutable=True, unset=([],)),
    Field(
        name="persistentVolumeClaimRetentionPolicy", type="V1StatefulSetPersistentVolumeClaimRetentionPolicy"
    ),
    Field(name="maxGroupRestarts", type="integer"),
    Field(name="restartBackoff", type="any"),
)

# On the LWS itself.
ANNOTATIONS = _table(
    Field(name=keys.EXCLUSIVE_TOPOLOGY, type="string", in_revision=True, restarts=True),
    Field(name=keys.SUBGROUP_EXCLUSIVE_TOPOLOGY, type="string", in_revision=True, restarts=True),
)

_PLACEMENT_DEFAULTS = {"type": "None", "topology": "", "enforcement": "Required"}
_NONE: Obj = {}
_ABSENT = object()


def without_defaults(value: Any, field: str) -> Any:
    """`value`, found under `field`, without what makes no difference to LWS."""
    if type(value) is list:
        return [item if type(item) is str else without_defaults(item, field) for item in value]
    if type(value) is not dict:
        return value
    defaults = DEFAULTS.get(field, _NONE)
    result = {}
    for key, item in value.items():
        if type(item) is not str:
            item = without_defaults(item, key)
        if item is not None and item != defaults.get(key, _ABSENT):
            result[key] = item
    return result


def values_of(parent: Obj, fields: Iterable[Field], *, hashed: bool = False) -> Obj:
    """Those of `fields` that are set in `parent`, in a form to compare, or with `hashed` to hash."""
    values = {}
    for field in fields:
        if field.name in parent:
            value = field.by_presence or without_defaults(parent[field.name], field.name)
            if not field.is_unset(value) or (hashed and value in field.unset_but_hashed):
                values[field.name] = value
    return values


def restarting_values(spec: Obj, annotations: dict[str, str]) -> Obj:
    """Two LWS run the same pods if these are equal."""
    return {
        **values_of(spec, (field for field in SPEC_FIELDS.values() if field.restarts)),
        **values_of(annotations, (field for field in ANNOTATIONS.values() if field.restarts)),
    }


def restarts_outside_revision(old: Obj, new: Obj) -> list[str]:
    """The fields in which two specs differ, for which LWS restarts pods although the revision stays."""
    fields = (field for field in SPEC_FIELDS.values() if field.restarts and not field.in_revision)
    return [field.name for field in fields if _in_effect(old, field) != _in_effect(new, field)]


def _in_effect(spec: Obj, field: Field) -> Any:
    """The field's value without the defaults of `placementPolicy`, which `defaults.json` lacks."""

    def plain(value: Any) -> Any:
        if not isinstance(value, dict):
            return value
        inner = {key: plain(item) for key, item in value.items()}
        return {key: item for key, item in inner.items() if item not in ({}, _PLACEMENT_DEFAULTS.get(key))}

    return plain(spec.get(field.name) or {})


def immutable_changes(old: Obj, new: Obj) -> list[tuple[str, ...]]:
    """The paths at which the spec `old` cannot be updated to `new`."""

    def changed(table: dict[str, Field], before: Obj, after: Obj) -> list[str]:
        fixed = (field for field in table.values() if field.immutable)
        return [field.name for field in fixed if values_of(before, [field]) != values_of(after, [field])]

    inner = [(GROUP, name) for name in changed(GROUP_FIELDS, old[GROUP], new[GROUP])]
    return [*inner, *((name,) for name in changed(SPEC_FIELDS, old, new))]
