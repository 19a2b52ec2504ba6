"""What a live LWS should be: its render, plus what the API server has added to it.

CRD defaults, webhooks and mutating policies all change what we write. Such a change is not drift, and our
next write must keep it. We tell it from a manual edit by dry runs of the render, and by managedFields.
"""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from kubectl_lws import keys
from kubectl_lws.cluster.observe.managers import UNKNOWN, Managers, managers_of
from kubectl_lws.manifests import quantity
from kubectl_lws.model.revision.fields import ANNOTATIONS, GROUP, SPEC_FIELDS, without_defaults
from kubectl_lws.model.tables import DEFAULTS
from kubectl_lws.objects import Obj, annotations_of, by_unique_name, dig, labels_of, list_at, put, without

_REVISION = ("spec", GROUP, "workerTemplate", "metadata", "labels", keys.REVISION)
_QUANTITIES = ("limits", "requests", "overhead", "sizeLimit", "divisor")


class _FieldVersions(NamedTuple):
    """One field as rendered, as it is live, and as each dry run returned it. None means absent."""

    name: str
    rendered: Any
    live: Any
    answers: list[Any]
    managers: Managers

    def at(self, key: str) -> "_FieldVersions":
        return _FieldVersions(
            name=key,
            rendered=dig(self.rendered, key),
            live=dig(self.live, key),
            answers=[dig(answer, key) for answer in self.answers if isinstance(answer, dict)],
            managers=self.managers.key(key),
        )

    @property
    def answered(self) -> bool:
        """Whether any dry run returned a value for this field."""
        return any(answer is not None for answer in self.answers)


class _Trust(NamedTuple):
    """Rules for taking a live value to be the server's doing, although no dry run returned that value."""

    # The render has not changed since it was written, so any difference comes from admission.
    unchanged: bool = False
    # The managers that wrote the render, and nothing else.
    writers: frozenset[str] = frozenset()
    # Fields that these managers added count as CRD defaults, which managedFields lists under the writer.
    defaulted_for: frozenset[str] = frozenset()
    # Keep an added field only if a dry run adds it too.
    if_answered: bool = False

    def keeps(self, versions: _FieldVersions) -> bool:
        names = versions.managers.names
        if versions.rendered is None:
            if self.if_answered and not versions.answered:
                return False
            return names <= self.writers | self.defaulted_for or (names == {UNKNOWN} and versions.answered)
        if not self.unchanged or not names <= self.writers:
            return False
        # managedFields does not show who removed a field, or shortened or reordered a list. But it still
        # lists a field that admission removed, and drops one that was removed by hand.
        if versions.live is None:
            return bool(versions.managers.listed)
        reordered = by_unique_name(versions.live) and by_unique_name(versions.rendered)
        return not reordered and len(list_at(versions.live)) >= len(list_at(versions.rendered))


def expected(rendered: Obj, live: Obj, answers: Sequence[Obj] = ()) -> Obj:
    """`answers` are the results of dry runs of this role's render. Without any, an unknown field counts as a
    default if it has the same manager as the template."""
    managers = managers_of(live)
    root = _FieldVersions(name="", rendered=rendered, live=live, answers=list(answers), managers=managers)
    # An imported template may have no revision label.
    authors = managers.key(*(_REVISION if dig(live, *_REVISION) else _REVISION[:3])).names
    assumed = frozenset() if answers else authors - {UNKNOWN}
    # If the revision is the same, the fields that it hashes are rendered as they were last time.
    if dig(live, *_REVISION) == dig(rendered, *_REVISION):
        hashed = _Trust(unchanged=True, writers=authors & {keys.TOOL}, defaulted_for=assumed)
    else:
        hashed = _Trust(if_answered=bool(answers))
    spec, result = root.at("spec"), dict(rendered["spec"])
    for name in without({**rendered["spec"], **live["spec"]}, "replicas"):
        field, versions = SPEC_FIELDS.get(name), spec.at(name)
        if field and field.in_revision and not field.by_presence:
            trust = hashed
        else:
            trust = _Trust(defaulted_for=frozenset() if field and versions.rendered is None else assumed)
        _set(result, name, _merged(versions, trust))
    obj = {**rendered, "spec": result}
    ours = {"labels": [*labels_of(rendered)], "annotations": [*annotations_of(rendered), *ANNOTATIONS]}
    for kind, names in ours.items():
        parent, values = root.at("metadata").at(kind), dict(dig(rendered, "metadata", kind) or {})
        for name in names:
            _set(values, name, _merged(parent.at(name), hashed if name in ANNOTATIONS else _Trust()))
        if values:
            obj = put(obj, ("metadata", kind), values)
    return obj


def _set(mapping: Obj, key: str, value: Any) -> None:
    if value is None:
        mapping.pop(key, None)
    else:
        mapping[key] = value


def _merged(versions: _FieldVersions, trust: _Trust) -> Any:
    """The live value where the difference is the server's doing, and otherwise the rendered one."""
    rendered, live = versions.rendered, versions.live
    if rendered == live:
        return rendered
    if versions.name in _QUANTITIES and _canonical(live, versions.name) == rendered:
        return live
    if isinstance(rendered, dict) and isinstance(live, dict):
        return _merged_map(versions, trust)
    if rendered is not None and _same_order(by_unique_name(rendered), by_unique_name(live)):
        return _merged_list(versions, trust)
    plain = without_defaults(live, versions.name)
    if plain == without_defaults(rendered, versions.name):
        return rendered
    if _canonical(plain, versions.name) == without_defaults(rendered, versions.name):
        return live
    if any(plain == without_defaults(answer, versions.name) for answer in versions.answers) or trust.keeps(
        versions
    ):
        return live
    # The render may have dropped a whole map or list, in which the server still has entries of its own.
    if rendered is None and (versions.answered or versions.name in ("metadata", "labels", "annotations")):
        if isinstance(live, dict):
            return _merged_map(versions, trust) or None
        if by_unique_name(live):
            return _merged_list(versions, trust) or None
    return next(iter(versions.answers), None) if rendered is None else rendered


def _canonical(value: Any, name: str) -> Any:
    """`value` with canonical quantities. An LWS that someone else wrote may have `0.5` for `500m`."""
    if isinstance(value, dict):
        return {key: _canonical(item, name if name in _QUANTITIES else key) for key, item in value.items()}
    if isinstance(value, list):
        return [_canonical(item, name) for item in value]
    with suppress(ValueError):
        return quantity.canonical(str(value)) if name in _QUANTITIES else value
    return value


def _merged_map(versions: _FieldVersions, trust: _Trust) -> Obj:
    result, defaults = dict(versions.rendered or {}), DEFAULTS.get(versions.name, {})
    for key in {**result, **versions.live}:
        if result.get(key) == versions.live.get(key):
            continue
        inner = versions.at(key)
        sides = (inner.rendered, inner.live)
        if not (
            None in sides and key in defaults and all(_is_default(side, key, defaults) for side in sides)
        ):
            _set(result, key, _merged(inner, trust))
    return result


def _is_default(value: Any, key: str, defaults: Obj) -> bool:
    return value is None or bool(without_defaults(value, key) == defaults[key])


def _merged_list(versions: _FieldVersions, trust: _Trust) -> list[Obj]:
    rendered, live = by_unique_name(versions.rendered) or {}, by_unique_name(versions.live) or {}
    answers = [named for answer in versions.answers if (named := by_unique_name(answer)) is not None]
    # The server's items keep their positions, since the order of containers and variables matters.
    order = list(rendered)
    for index, name in enumerate(names := list(live)):
        if name not in rendered:
            order.insert(order.index(names[index - 1]) + 1 if index else 0, name)
    items = (
        _FieldVersions(
            name=versions.name,
            rendered=rendered.get(name),
            live=live.get(name),
            answers=[answer.get(name) for answer in answers],
            managers=versions.managers.item(live.get(name) or rendered[name]),
        )
        for name in order
    )
    return [merged for item in items if (merged := _merged(item, trust))]


def _same_order(rendered: dict[str, Obj] | None, live: dict[str, Obj] | None) -> bool:
    if rendered is None or live is None:
        return False
    return [name for name in rendered if name in live] == [name for name in live if name in rendered]
