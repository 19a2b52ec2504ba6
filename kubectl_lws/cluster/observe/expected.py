"""What a live LWS is expected to be: its render, together with what the server has put into it.

CRD defaults, webhooks and mutating policies all change what we write. Such a change is no drift, and our
next write must keep it. Two things tell it from an edit by hand: the server's answers to dry runs of the
render, and the managers of the live fields.
"""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from kubectl_lws import keys
from kubectl_lws.cluster.observe.managers import UNKNOWN, Managers, managers_of
from kubectl_lws.manifests import quantity
from kubectl_lws.model.revision.fields import ANNOTATIONS, GROUP, SPEC_FIELDS, without_defaults
from kubectl_lws.model.tables import DEFAULTS
from kubectl_lws.objects import Obj, annotations_of, dig, labels_of, put, without

_REVISION = ("spec", GROUP, "workerTemplate", "metadata", "labels", keys.REVISION)
_QUANTITIES = ("limits", "requests", "overhead", "sizeLimit", "divisor")


class _FieldVersions(NamedTuple):
    """One field in each version of the LWS. None is an absent field."""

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
        """Whether the server puts something here, whatever its value."""
        return any(answer is not None for answer in self.answers)


class _Trust(NamedTuple):
    """Which live values are the server's, beyond those that a dry run gave as well."""

    # Whether the render is known to be what was written, so that admission has made any other change.
    unchanged: bool = False
    # The managers that wrote the render, and nothing else.
    writers: frozenset[str] = frozenset()
    # The managers whose additions are taken for CRD defaults, which the server notes under the writer.
    defaulted_for: frozenset[str] = frozenset()
    # Whether an addition stays only if the server would still make it.
    if_answered: bool = False

    def keeps(self, place: _FieldVersions) -> bool:
        names = place.managers.names
        if place.rendered is None:
            if self.if_answered and not place.answered:
                return False
            return names <= self.writers | self.defaulted_for or (names == {UNKNOWN} and place.answered)
        if not self.unchanged or not names <= self.writers:
            return False
        # Whoever removes a field, or shortens or reorders a list, becomes the manager of nothing. But a field
        # that was removed by hand is no longer listed, and one that admission removed still is.
        if place.live is None:
            return bool(place.managers.listed)
        reordered = _by_name(place.live) and _by_name(place.rendered)
        return not reordered and len(_listed(place.live)) >= len(_listed(place.rendered))


def expected(rendered: Obj, live: Obj, answers: Sequence[Obj] = ()) -> Obj:
    """`answers` are what the server made of this role's render in dry runs. Without any, a field that came
    with the render and that we know nothing about is taken for a default."""
    managers = managers_of(live)
    root = _FieldVersions(name="", rendered=rendered, live=live, answers=list(answers), managers=managers)
    # An imported template may have no revision label.
    authors = managers.key(*(_REVISION if dig(live, *_REVISION) else _REVISION[:3])).names
    assumed = frozenset() if answers else authors - {UNKNOWN}
    # The revision vouches for its own fields: while it stays, so has the render of them.
    if dig(live, *_REVISION) == dig(rendered, *_REVISION):
        hashed = _Trust(unchanged=True, writers=authors & {keys.TOOL}, defaulted_for=assumed)
    else:
        hashed = _Trust(if_answered=bool(answers))
    spec, result = root.at("spec"), dict(rendered["spec"])
    for name in without({**rendered["spec"], **live["spec"]}, "replicas"):
        field, place = SPEC_FIELDS.get(name), spec.at(name)
        if field and field.in_revision and not field.by_presence:
            trust = hashed
        else:
            trust = _Trust(defaulted_for=frozenset() if field and place.rendered is None else assumed)
        _set(result, name, _merged(place, trust))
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


def _merged(place: _FieldVersions, trust: _Trust) -> Any:
    rendered, live = place.rendered, place.live
    if rendered == live:
        return rendered
    if place.name in _QUANTITIES and _respelled(live, place.name) == rendered:
        return live
    if isinstance(rendered, dict) and isinstance(live, dict):
        return _merged_map(place, trust)
    if rendered is not None and _same_order(_by_name(rendered), _by_name(live)):
        return _merged_list(place, trust)
    plain = without_defaults(live, place.name)
    if plain == without_defaults(rendered, place.name):
        return rendered
    if _respelled(plain, place.name) == without_defaults(rendered, place.name):
        return live
    if any(plain == without_defaults(answer, place.name) for answer in place.answers) or trust.keeps(place):
        return live
    # Git may have dropped its last annotation, or its last variable, from beside one of the server's.
    if rendered is None and (place.answered or place.name in ("metadata", "labels", "annotations")):
        if isinstance(live, dict):
            return _merged_map(place, trust) or None
        if _by_name(live):
            return _merged_list(place, trust) or None
    return next(iter(place.answers), None) if rendered is None else rendered


def _respelled(value: Any, name: str) -> Any:
    """With quantities as we render them. An LWS that someone else wrote may have `0.5` for `500m`."""
    if isinstance(value, dict):
        return {key: _respelled(item, name if name in _QUANTITIES else key) for key, item in value.items()}
    if isinstance(value, list):
        return [_respelled(item, name) for item in value]
    with suppress(ValueError):
        return quantity.canonical(str(value)) if name in _QUANTITIES else value
    return value


def _merged_map(place: _FieldVersions, trust: _Trust) -> Obj:
    result, defaults = dict(place.rendered or {}), DEFAULTS.get(place.name, {})
    for key in {**result, **place.live}:
        if result.get(key) == place.live.get(key):
            continue
        inner = place.at(key)
        sides = (inner.rendered, inner.live)
        if not (
            None in sides and key in defaults and all(_is_default(side, key, defaults) for side in sides)
        ):
            _set(result, key, _merged(inner, trust))
    return result


def _is_default(value: Any, key: str, defaults: Obj) -> bool:
    return value is None or bool(without_defaults(value, key) == defaults[key])


def _merged_list(place: _FieldVersions, trust: _Trust) -> list[Obj]:
    rendered, live = _by_name(place.rendered) or {}, _by_name(place.live) or {}
    answers = [named for answer in place.answers if (named := _by_name(answer)) is not None]
    # The server's items keep their positions, since the order of containers and variables matters.
    order = list(rendered)
    for index, name in enumerate(names := list(live)):
        if name not in rendered:
            order.insert(order.index(names[index - 1]) + 1 if index else 0, name)
    items = (
        _FieldVersions(
            name=place.name,
            rendered=rendered.get(name),
            live=live.get(name),
            answers=[answer.get(name) for answer in answers],
            managers=place.managers.item(live.get(name) or rendered[name]),
        )
        for name in order
    )
    return [merged for item in items if (merged := _merged(item, trust))]


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


def _by_name(value: Any) -> dict[str, Obj] | None:
    """None unless `value` is a list whose items each have a name of their own."""
    named = {item["name"]: item for item in _listed(value) if isinstance(dig(item, "name"), str)}
    return named if isinstance(value, list) and len(named) == len(value) else None


def _same_order(rendered: dict[str, Obj] | None, live: dict[str, Obj] | None) -> bool:
    if rendered is None or live is None:
        return False
    return [name for name in rendered if name in live] == [name for name in live if name in rendered]
