"""Judges a change to a LeaderWorkerSet that no set rendered. LWS's controller rolls it, with no driver."""

from typing import NamedTuple

from kubectl_lws import keys
from kubectl_lws.diff.report import Change, SetReport
from kubectl_lws.diff.verdicts.phrases import (
    OLD_INVALID,
    SERVING_STOPS,
    cost_words,
    cutoff_warnings,
    growth_of,
    growth_words,
)
from kubectl_lws.errors import InputError
from kubectl_lws.manifests.document import Document
from kubectl_lws.manifests.findings import Findings
from kubectl_lws.model import values
from kubectl_lws.model.parsing.conform import conform_lws_spec
from kubectl_lws.model.revision.fields import immutable_changes, restarting_values
from kubectl_lws.model.revision.kueue import kueue_refuses, kueue_restarts
from kubectl_lws.model.revision.updates import unknown_changes
from kubectl_lws.model.types import pod_templates
from kubectl_lws.objects import Obj, annotations_of, dig, name_of, namespace_of, put
from kubectl_lws.rollout.forecast.footprint import footprint, size_words, together
from kubectl_lws.text import count, series


class _PlainLws(NamedTuple):
    # As the API server would store it.
    obj: Obj
    replicas: int
    partition: int
    surge: int
    unavailable: int

    def size(self, groups: int) -> str:
        return size_words(footprint(self.obj["spec"], groups))

    @property
    def restarting(self) -> Obj:
        return restarting_values(self.obj["spec"], annotations_of(self.obj))


def judge_lws(change: Change, namespace: str) -> SetReport:
    report = SetReport(
        name=name_of(change.obj),
        namespace=namespace_of(change.obj) or namespace,
        changes=[change] if change.differs else [],
        kind=keys.LWS_KIND,
    )
    if not change.differs:
        return report
    try:
        old = _read(change.old, replicas=1) if change.old else None
    except ValueError:
        old = None
        report = report._replace(warnings=(OLD_INVALID,))
    if change.new is None:
        size = old.size(old.replicas) if old else "it"
        down = not old or old.replicas > 0
        summary = f"deletes {size}; {SERVING_STOPS}" if down else f"deletes {size}"
        return report._replace(impact="delete", summary=summary, downtime=down)
    try:
        new = _read(change.new, replicas=old.replicas if old else 1)
    except ValueError as error:
        if change.old and not old:
            # Such as `replicas: ${N}`, which another tool fills in later.
            return report._replace(impact="rollout", summary=f"may replace its groups; not judged: {error}")
        return report._replace(impact="forbidden", summary=f"it is not valid: {error}")
    report = report._replace(wanted=((new.obj["spec"], new.replicas),))
    if old:
        report = _with_effects(_update(report, old, new), old, new)
    elif change.old:
        # The API server refused the old version, so an earlier one probably runs.
        report = _update(report, new, new, outdated=True)
    else:
        report = report._replace(impact="create", summary=f"creates {new.size(new.replicas)}")
        report = report._replace(growth=growth_of(together([]), footprint(new.obj["spec"], new.replicas)))
    unsized = all(dig(side, "spec", "replicas") is None for side in (change.old, change.new))
    if unsized and report.impact in ("create", "rollout"):
        return report._replace(summary=f"{report.summary}; the counts assume 1 group, as it has no replicas")
    if dig(change.old, "spec", "replicas") is not None and dig(change.new, "spec", "replicas") is None:
        warning = (
            "it no longer has replicas, which kubectl apply resets to 1 unless an autoscaler has set them"
        )
        return report._replace(warnings=(*report.warnings, warning))
    return report


def _read(obj: Obj, *, replicas: int) -> _PlainLws:
    """`replicas` is the default if `obj` has none. Raises ValueError if the API server would refuse it."""
    findings = Findings()
    spec = conform_lws_spec(findings.at(Document(data=obj, source="")))
    try:
        findings.settle()
    except InputError as error:
        first = next(problem for problem in error.problems if problem.severity == "error")
        raise ValueError(f"{first.path}: {first.cause}; {first.fix}") from None
    for field, template in pod_templates(spec).items():
        spec = put(spec, ("leaderWorkerTemplate", field), {"spec": {}, **template})
    replicas = spec.get("replicas", replicas)
    if replicas < 0:
        raise ValueError("spec.replicas is negative; use 0 or more")
    rolling = {"partition": 0, "maxSurge": 0, "maxUnavailable": 1, **(dig(spec, *keys.ROLLING) or {})}

    def amount(field: str) -> values.Amount:
        try:
            return values.amount(str(rolling[field]))
        except ValueError as error:
            raise ValueError(f"{field}: {error}") from None

    return _PlainLws(
        obj={**obj, "spec": spec},
        replicas=replicas,
        partition=amount("partition").up(replicas),
        surge=amount("maxSurge").up(replicas),
        unavailable=amount("maxUnavailable").down(replicas),
    )


def _with_effects(report: SetReport, old: _PlainLws, new: _PlainLws) -> SetReport:
    """Adds the growth of the fleet, and the requests that are cut off."""
    if report.impact not in ("rollout", "scale"):
        return report
    before, after = old.obj["spec"], new.obj["spec"]
    if growth := growth_of(footprint(before, old.replicas), footprint(after, new.replicas)):
        report = report._replace(growth=growth, summary=f"{growth_words(growth)}; {report.summary}")
    stops = report.replaced.groups or new.replicas < old.replicas
    cutoffs = cutoff_warnings([(report.name, before)], [after]) if stops else []
    return report._replace(warnings=(*report.warnings, *cutoffs), cuts_requests=bool(cutoffs))


def _update(report: SetReport, old: _PlainLws, new: _PlainLws, *, outdated: bool = False) -> SetReport:
    if causes := _refusals(old, new):
        return report._replace(impact="forbidden", summary=f"{series(causes)}; make an LWS of another name")
    kept = min(old.replicas, new.replicas)
    restarts = outdated or old.restarting != new.restarting or kueue_restarts(old.obj, new.obj)
    unknown = [] if restarts else unknown_changes(old.obj, new.obj)
    # Without a new template, only the groups that a lower partition releases are outdated.
    replaced = max(0, (kept if restarts or unknown else min(kept, old.partition)) - new.partition)
    scaling = []
    if old.replicas != new.replicas:
        scaling.append(f"scales from {old.replicas} to {count(new.replicas, 'group')}")
    if not replaced:
        down = old.replicas > 0 and new.replicas == 0
        effect = SERVING_STOPS if down else "no pod restarts" if scaling else "no pod is touched"
        held = ["the partition holds the new template back"] if restarts and kept > 0 else []
        summary = "; ".join([*scaling, effect, *held])
        return report._replace(impact="scale" if scaling else "config", summary=summary, downtime=down)
    # LWS measures maxUnavailable against the new size, but adds the new groups before it takes any down.
    serving = min(kept, new.replicas - min(replaced, new.unavailable))
    startups = -(-replaced // max(1, new.surge + new.unavailable))
    if unknown:
        effect = f"may replace {old.size(replaced)}, as this version does not know {series(unknown)}"
    else:
        verb = "may replace" if outdated else "replaces"
        effect = f"{verb} {old.size(replaced)}" + ("" if restarts else "; the partition releases them")
    return report._replace(
        impact="rollout",
        summary="; ".join([effect, *scaling, cost_words(startups, 100 * serving // kept, down=not serving)]),
        replaced=footprint(old.obj["spec"], replaced),
        restarted=frozenset({report.name}),
        startups=startups,
        downtime=not serving,
    )


def _refusals(old: _PlainLws, new: _PlainLws) -> list[str]:
    causes = [f"{path[-1]} is immutable" for path in immutable_changes(old.obj["spec"], new.obj["spec"])]
    if refused := kueue_refuses(old.obj, new.obj, running=old.replicas > 0):
        causes.append(f"Kueue refuses an in-place change of {series(refused)}")
    return causes
