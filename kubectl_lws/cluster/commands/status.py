"""`status`: the sets that an observer sees, as text or as objects."""

from contextlib import suppress

from kubectl_lws.cluster.kube.api import Api
from kubectl_lws.cluster.kube.errors import ApiError
from kubectl_lws.cluster.observe.observer import Observer
from kubectl_lws.cluster.preflight.dry_runs import Reviewer
from kubectl_lws.cluster.state import edits
from kubectl_lws.cluster.state.lease import holder
from kubectl_lws.cluster.state.record import Record
from kubectl_lws.cluster.state.store import edit_record
from kubectl_lws.cluster.status.conditions import conditions_of, last_flip, status_object
from kubectl_lws.cluster.status.drift import drift_of
from kubectl_lws.cluster.status.explain import explanation
from kubectl_lws.cluster.status.lines import Line
from kubectl_lws.cluster.status.pace import Pace, pace_of
from kubectl_lws.cluster.status.summary import Summary, summarise
from kubectl_lws.cluster.status.tree import listing, tree
from kubectl_lws.cluster.write.autoscalers import Autoscalers, is_off
from kubectl_lws.errors import ClusterError
from kubectl_lws.objects import Obj, name_of
from kubectl_lws.render.core import render_set

# So that --watch repeats no dry run.
_answers: dict[frozenset[tuple[str, int]], dict[str, list[Obj]]] = {}


def no_such_set(name: str, where: str) -> ClusterError:
    return ClusterError(f"there is no set {name} in {where}; list them with `kubectl lws status -A`")


def status_lines(api: Api, observer: Observer, *, wide: bool) -> list[Line]:
    """A tree for a set that was named, and otherwise a table."""
    summaries = _summaries(api, observer)
    if observer.name:
        trees = (
            tree(each, explanation(each, api.clock.now()), live_pace(each), wide=wide) for each in summaries
        )
        return [line for lines in trees for line in lines]
    return listing(summaries, with_namespace=not observer.namespace, wide=wide) if summaries else []


def status_objects(api: Api, observer: Observer) -> list[Obj]:
    return [_status_object(api, summary) for summary in _summaries(api, observer)]


def live_pace(summary: Summary) -> Pace | None:
    return pace_of(summary, driven=bool(holder(summary.snapshot.lease, summary.snapshot.at)))


def _autoscalers_off(api: Api, summary: Summary) -> list[str]:
    snapshot = summary.snapshot
    if not summary.record.targets or holder(snapshot.lease, api.clock.now()):
        return []
    found = (obj for objects in Autoscalers(api, snapshot.key).by_role(()).values() for obj in objects)
    return [f"the {obj['kind']} {name_of(obj)}" for obj in found if is_off(obj)]


def _drift(api: Api, summary: Summary) -> list[str]:
    """Only a dry run can tell some of a webhook's changes from an edit, so one confirms what looks edited."""
    if not ((dset := summary.desired.dset) and drift_of(summary, {})):
        return []
    versions = frozenset((live.uid, live.generation) for live in summary.snapshot.lws.values())
    if versions not in _answers:
        _answers[versions] = Reviewer(api).review(dset, render_set(dset), summary.snapshot).answers
    return drift_of(summary, _answers[versions])


def _summaries(api: Api, observer: Observer) -> list[Summary]:
    summaries = (summarise(snapshot, snapshot.record()) for snapshot in observer.snapshots())
    return [
        each._replace(autoscalers_off=tuple(_autoscalers_off(api, each)), drift=tuple(_drift(api, each)))
        for each in summaries
    ]


def _status_object(api: Api, summary: Summary) -> Obj:
    snapshot, seen, now = summary.snapshot, summary.record.conditions, api.clock.now()
    conditions = conditions_of(summary, last_flip(summary, now))

    def edit(record: Record) -> Record:
        return edits.set_conditions(record, conditions, seen=seen)

    # Store a transition that no driver saw, if RBAC allows, so that the next run shows the same time.
    if summary.record.generation and not snapshot.upstream and edit(summary.record) != summary.record:
        with suppress(ApiError):
            edit_record(api, snapshot.key, edit)
    return status_object(summary, conditions, now, live_pace(summary))
