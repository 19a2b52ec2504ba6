"""Ends a revision in the order that loses no request: its prefill groups first.

llm-d's router drops a terminating pod at once, but its screener takes some milliseconds more to see that a
revision is no longer whole. In between, a request is served if only decode is left, and refused if only
prefill is.
"""

from collections.abc import Iterable

from kubectl_lws.cluster.driver.actions import Action, Decision, DeleteLeader, DeleteLws, PatchLws, report
from kubectl_lws.cluster.observe.pods import Pod
from kubectl_lws.cluster.observe.snapshot import Snapshot
from kubectl_lws.cluster.status.outcome import Reason
from kubectl_lws.model.types import is_prefill


def prefill_first(decision: Decision, snapshot: Snapshot) -> Decision:
    """If the decision takes both from a revision, only its prefill groups move in this pass."""
    if not (removed := {pod.uid for action in decision.actions for pod in _removed_by(action)}):
        return decision
    lives = snapshot.lws.values()
    going = removed | {pod.uid for live in lives for pod in live.leaving}
    prefill = {live.name for live in lives if is_prefill(live.role_names[-1], live.spec)}
    routed = [(live.role_names[-1], pod) for live in lives for pod in live.pods if _gets_requests(pod)]
    staying = {(role, pod.revision) for role, pod in routed if pod.uid not in going}
    ending = {
        pod.revision
        for role, pod in routed
        if pod.uid in removed and pod.lws not in prefill and (role, pod.revision) not in staying
    }
    first = [pod for _, pod in routed if pod.lws in prefill and pod.uid in going and pod.revision in ending]
    if not first:
        return decision
    actions = [action for action in decision.actions if _lws_of(action) in (None, *prefill)]
    if not any(map(_lws_of, actions)):
        wait = report(Reason.SETTLING, f"waiting for a group of {first[0].lws} to start terminating")
        return wait.after(actions)
    return decision._replace(actions=actions)


def _gets_requests(pod: Pod) -> bool:
    return pod.is_leader and pod.ready and not pod.terminating


def _removed_by(action: Action) -> Iterable[Pod]:
    if isinstance(action, PatchLws) and action.change.spec:
        return action.live.with_spec(action.change.spec).leaving
    if isinstance(action, DeleteLws):
        return action.live.pods
    return [action.pod] if isinstance(action, DeleteLeader) else []


def _lws_of(action: Action) -> str | None:
    if isinstance(action, PatchLws | DeleteLws):
        return action.live.name
    return action.pod.lws if isinstance(action, DeleteLeader) else None
