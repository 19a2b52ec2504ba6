"""Judges what else in the input stops or starts accelerators: Deployments, StatefulSets, and KEDA's pause."""

from contextlib import suppress

from kubectl_lws import keys
from kubectl_lws.diff.report import Change, SetReport
from kubectl_lws.diff.verdicts.phrases import SERVING_STOPS
from kubectl_lws.diff.verdicts.plain_lws import judge_lws
from kubectl_lws.model.autoscalers import SCALED_OBJECT, paused_replicas, scale_target
from kubectl_lws.model.resources import accelerators
from kubectl_lws.model.validation.rules import MAX_REPLICAS
from kubectl_lws.objects import Obj, dig, name_of, namespace_of, put
from kubectl_lws.text import count

POD_OWNERS = ("Deployment", "StatefulSet")


def is_neighbour(obj: Obj) -> bool:
    if obj["kind"] == SCALED_OBJECT.kind:
        return bool(scale_target(obj, keys.LWS_KIND))
    if obj["kind"] in POD_OWNERS and obj["apiVersion"] == "apps/v1":
        # Nothing has validated it.
        with suppress(AttributeError, LookupError, TypeError, ValueError):
            return accelerators(_as_lws(obj)["spec"]) != {}
    return False


def judge_neighbour(change: Change, namespace: str) -> SetReport:
    """The report has no changes of its own, since the object is listed among the others."""
    obj = change.obj
    unchanged = SetReport(name_of(obj), namespace_of(obj) or namespace, changes=[], kind=obj["kind"])
    if obj["kind"] == SCALED_OBJECT.kind:
        size = paused_replicas(change.new) if change.new else None
        if size is None or (change.old and paused_replicas(change.old) == size):
            return unchanged
        summary = f"KEDA holds it at {count(size, 'group')}; {'no pod restarts' if size else SERVING_STOPS}"
        name = str(scale_target(obj, keys.LWS_KIND))
        return unchanged._replace(
            kind=keys.LWS_KIND, name=name, impact="scale", summary=summary, downtime=not size
        )
    report = judge_lws(
        Change(old=change.old and _as_lws(change.old), new=change.new and _as_lws(change.new)), namespace
    )
    if report.impact in ("none", "config", "create"):
        return unchanged
    report = report._replace(kind=obj["kind"], changes=[], wanted=())
    if report.impact != "rollout":
        return report
    replicas = dig(obj, "spec", "replicas")
    pace = f"{_strategy(obj)}, {count(replicas, 'replica')}" if type(replicas) is int else _strategy(obj)
    warning = f"{obj['kind']} {name_of(obj)} ({pace}) has accelerators, and restarts outside lockstep"
    return report._replace(warnings=(warning, *report.warnings))


def _strategy(obj: Obj) -> str:
    return str(dig(obj, "spec", _strategy_field(obj), "type") or "RollingUpdate")


def _strategy_field(obj: Obj) -> str:
    return "strategy" if obj["kind"] == "Deployment" else "updateStrategy"


def _as_lws(obj: Obj) -> Obj:
    """The LWS with groups of one pod that would roll in the same way."""
    defaults = {"maxSurge": "25%", "maxUnavailable": "25%"} if obj["kind"] == "Deployment" else {}
    written = dig(obj, "spec", _strategy_field(obj), "rollingUpdate")
    rolling = {
        "Recreate": {"maxUnavailable": "100%"},
        "OnDelete": {"partition": MAX_REPLICAS},
    }.get(_strategy(obj), {**defaults, **(written if isinstance(written, dict) else {})})
    spec = {"leaderWorkerTemplate": {"workerTemplate": dig(obj, "spec", "template")}}
    if (replicas := dig(obj, "spec", "replicas")) is not None:
        spec["replicas"] = replicas
    metadata = {"name": name_of(obj), "namespace": namespace_of(obj)}
    return {
        "apiVersion": keys.LWS_API,
        "kind": keys.LWS_KIND,
        "metadata": metadata,
        "spec": put(spec, keys.ROLLING, rolling),
    }
