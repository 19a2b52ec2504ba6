"""What a changed ConfigMap or Secret means to the pods that name it. It restarts none of them."""

from collections.abc import Iterable
from typing import NamedTuple

from kubectl_lws import keys
from kubectl_lws.diff.fields import same
from kubectl_lws.diff.report import Change, SetReport
from kubectl_lws.model.mounts import Config, config_of, named_configs
from kubectl_lws.model.types import DisaggregatedSet
from kubectl_lws.objects import Obj, namespace_of
from kubectl_lws.text import series

_CONTENT = ("data", "binaryData", "stringData", "spec")


class ConfigUser(NamedTuple):
    """A role or a plain LWS, whose pods may name a ConfigMap or a Secret."""

    name: str
    spec: Obj
    restarts: bool


def roles_as_users(dset: DisaggregatedSet, report: SetReport) -> list[ConfigUser]:
    return [ConfigUser(role.name, role.spec, restarts=role.name in report.restarted) for role in dset.roles]


def by_config(changes: Iterable[Change]) -> dict[Config, list[Change]]:
    """The changes of content, by ConfigMap or Secret. Labels and annotations do not reach a pod."""
    found: dict[Config, list[Change]] = {}
    for change in changes:
        if (config := config_of(change.obj)) and not same(_content(change.old), _content(change.new)):
            found.setdefault(config, []).append(change)
    return found


def _content(obj: Obj | None) -> Obj | None:
    return obj and {field: obj[field] for field in _CONTENT if obj.get(field)}


def with_configs(
    report: SetReport, users: list[ConfigUser], changed: dict[Config, list[Change]]
) -> SetReport:
    if not changed or report.impact in ("create", "delete", "forbidden"):
        return report
    named = {user.name: named_configs(user.spec) for user in users}
    stale, released, removed, added = [], [], [], []
    for config in sorted(changed.keys() & set().union(*named.values())):
        actions = {change.action for change in changed[config] if _reaches(change, report.namespace)}
        words, own = f"{config.kind} {config.name}", [user for user in users if config in named[user.name]]
        if actions == {"delete"}:
            removed.append(words)
        elif actions == {"create"}:
            if not all(user.restarts for user in own):
                added.append(words)
        elif actions:
            if any(user.restarts for user in own):
                released.append(words)
            if not all(user.restarts for user in own):
                stale.append(words)
    if not (stale or released or removed or added):
        return report
    warnings, effects = [], []
    if released:
        warnings.append(
            f"{series(released)} {_verb(released, 'change')} with this release, and going back restores only "
            "the pod templates. An old group that restarts gets the new content too. To keep the two "
            "apart, give the new content a new name"
        )
    if removed:
        effects.append(f"{series(removed)} {_verb(removed, 'leave')} the input")
        warnings.append(f"pods still name {series(removed)}; unless that is optional, no new pod can start")
    if added:
        effects.append(f"{series(added)} {_verb(added, 'join')} the input")
    if stale:
        trigger = f"{keys.PREFIX}restart" if report.kind == keys.SET_KIND else "their template"
        effects.append(
            f"{series(stale)} {_verb(stale, 'change')}, but pods will not restart for that "
            f"unless {trigger} changes"
        )
    summary = "; ".join(effects if report.impact == "none" else [report.summary, *effects])
    impact = "config" if report.impact == "none" else report.impact
    return report._replace(impact=impact, summary=summary, warnings=(*report.warnings, *warnings))


def _reaches(change: Change, namespace: str) -> bool:
    """An object without a namespace may be applied to any."""
    return not namespace or namespace_of(change.obj) in ("", namespace)


def _verb(subjects: list[str], verb: str) -> str:
    return f"{verb}s" if len(subjects) == 1 else verb
