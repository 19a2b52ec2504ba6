"""Tells an outage of a finished set from a rollout or a scale-up."""

from kubectl_lws.cluster.observe.health import was_ready
from kubectl_lws.cluster.observe.lws import LiveLws
from kubectl_lws.cluster.observe.snapshot import Snapshot
from kubectl_lws.cluster.state.record import Record
from kubectl_lws.cluster.status.desired import Desired
from kubectl_lws.text import series


def outage(snapshot: Snapshot, record: Record, desired: Desired) -> str | None:
    """What is missing, if no rollout is under way and a role has lost groups."""
    lives = [live for live in snapshot.lws.values() if not live.deleted]
    # After a plain `kubectl apply`, LWS replaces the groups itself.
    if not record.finished or snapshot.upstream or any(map(_rolls_itself, lives)):
        return None
    lost = []
    for name, role in desired.roles.items():
        own = [live for live in lives if live.role == name]
        ready = sum(group.ready for live in own for group in live.groups.values())
        wanted = role.replicas * desired.slices
        if missing := desired.slices - len({live.slice for live in own if live.slice < desired.slices}):
            if record.generation:
                lost.append(
                    f"{name} has lost its LWS" + f" in {missing} of the slices" * (desired.slices > 1)
                )
        elif ready < wanted and _has_lost(
            own, ready, record.sizes.get(role.revision, {}).get(name, 0) * desired.slices
        ):
            lost.append(f"{name} has {ready} of {wanted} groups Ready")
    return series(lost) or None


def _rolls_itself(live: LiveLws) -> bool:
    return bool(live.released)


def _has_lost(own: list[LiveLws], ready: int, rolled_out: int) -> bool:
    """Groups that an autoscaler has added since the rollout may simply be starting."""
    if any(pod.failing or was_ready(pod) for live in own for pod in live.pods):
        return True
    return ready < min(rolled_out, sum(live.replicas for live in own) or rolled_out)
