"""Follows the new groups from pass to pass, and tells their failures from what is no fault of the release.

LWS recreates a whole group when a container restarts, so no pod's `restartCount` shows a crash loop. One
crash is then seen up to three times: the group stops being Ready, a container restarts, and the pods are
replaced. It counts once.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from kubectl_lws.cluster.observe.health import has_lapsed
from kubectl_lws.cluster.observe.lws import LiveLws
from kubectl_lws.cluster.observe.memory import GroupId
from kubectl_lws.cluster.observe.pods import Pod
from kubectl_lws.cluster.observe.snapshot import Snapshot
from kubectl_lws.cluster.observe.trouble import Cause
from kubectl_lws.model.types import DisaggregatedSet


class Incident(NamedTuple):
    lws: str
    # Of the group, which for one with an ordinal is that of its leader.
    name: str
    cause: str
    # 0 where an earlier incident has counted it, and only the cause is news.
    failures: int = 1
    # A state, such as a missing image, and not an event. It is reported in every pass.
    lasting: bool = False
    # LWS will not recreate the group again.
    final: bool = False


@dataclass(kw_only=True)
class _Life:
    """A group for as long as it has one leader."""

    key: GroupId
    leader: str
    ready: bool = False
    crashes: int = 0
    # It has been Ready, and has not crashed since.
    served: bool = False
    # Its present trouble has been counted. If that was for not being Ready, a crash may yet explain it.
    counted: bool = False
    unexplained: bool = False
    # By an eviction, a preemption or a lost node, until it is Ready again.
    disrupted: bool = False
    # The driver may have removed it.
    released: bool = False
    pods: dict[str, Pod] = field(default_factory=dict)

    def incident(self, cause: str, failures: int = 1, *, lasting: bool = False) -> Incident:
        self.counted = True
        name = f"{self.key.lws}-{self.key.group}"
        return Incident(lws=self.key.lws, name=name, cause=cause, failures=failures, lasting=lasting)

    def follow(self, *, ready: bool) -> Incident | None:
        pods = list(self.pods.values())
        was_ready, crashes_before = self.ready, self.crashes
        self.ready, self.crashes = ready, max(self.crashes, *(pod.crashes for pod in pods))
        self.disrupted = any(pod.disrupted for pod in pods) or (self.disrupted and not ready)
        incident = None if self.disrupted else self._trouble(pods, was_ready, self.crashes - crashes_before)
        if ready:
            self.served, self.counted, self.unexplained = True, False, False
        return incident

    def _trouble(self, pods: list[Pod], was_ready: bool, crashes: int) -> Incident | None:
        crashed = max(pods, key=lambda pod: pod.crashes)
        if any(pod.given_up for pod in pods):
            cause = "has used up maxGroupRestarts" + f", last because {crashed.last_exit}" * bool(
                crashed.last_exit
            )
            return self.incident(cause, lasting=True)._replace(final=True)
        if crashes:
            failures, self.unexplained, self.served = crashes - self.unexplained, False, False
            return self.incident(crashed.last_exit or "a container restarted", failures)
        if self.ready or any(pod.terminating for pod in pods):
            return None
        for pod in pods:
            if pod.trouble and pod.trouble.cause in (Cause.CONTAINER_WAITING, Cause.FAILED):
                return self.incident(pod.trouble.summary, lasting=True)
        if self.served:
            self.unexplained |= was_ready
            return self.incident("it stopped being Ready", lasting=not was_ready)
        return None

    def end(self) -> Incident | None:
        excused = self.counted or self.disrupted or self.released
        if excused or not all(pod.placement.placed for pod in self.pods.values()):
            return None
        return self.incident("it was recreated")


class Incidents:
    def __init__(self, dset: DisaggregatedSet) -> None:
        self._revisions = {
            dset.lws_name(index, role): role.revision for index in range(dset.slices) for role in dset.roles
        }
        self._lives: dict[GroupId, _Life] = {}
        self._replicas: dict[str, int] = {}
        # The UIDs of the pods that it has followed, or has seen depart.
        self._seen: set[str] = set()
        self._began = False

    def since_last(self, snapshot: Snapshot) -> list[Incident]:
        departed = {pod.uid: pod for pod in snapshot.departed}
        found: list[Incident | None] = []
        before, self._lives = self._lives, {}
        for live in snapshot.lws.values():
            if self._revisions.get(live.name) == live.revision and not live.deleted:
                found += [*self._follow(live, before, departed), *self._missed(live, snapshot.departed)]
        self._seen &= {pod.uid for pod in snapshot.lws_pods}
        self._seen.update(departed, *(life.pods for life in self._lives.values()))
        self._began = True
        return [incident for incident in found if incident]

    def _follow(
        self, live: LiveLws, before: dict[GroupId, _Life], departed: dict[str, Pod]
    ) -> list[Incident | None]:
        found: list[Incident | None] = []
        shrunk = live.replicas < self._replicas.get(live.name, 0)
        self._replicas[live.name] = live.replicas
        wanted = {slot.group for slot in live.slots if slot.revision == live.revision}
        known = {**departed, **{pod.uid: pod for pod in live.pods}}
        for life in (life for life in before.values() if life.key.lws == live.name):
            # With Hash identity a Deployment chooses which groups go.
            life.released |= shrunk if live.hashed else life.key.group not in wanted
            leader = known.get(life.leader)
            if leader is None or leader.terminating or leader.uid in departed:
                # The last word on its pods may be all that tells of a crash or an eviction.
                life.pods = {uid: known.get(uid, pod) for uid, pod in life.pods.items()}
                life.ready = life.served = False
                found += [life.follow(ready=False), life.end()]
        for name, group in live.groups.items():
            if not (name in wanted and group.leader and live.revision_of(group.leader) == live.revision):
                continue
            if group.leader.uid in departed:
                continue
            key = GroupId(lws=live.name, group=name)
            same = key in before and before[key].leader == group.leader.uid
            life = before[key] if same else self._born(key, group.leader, group.pods)
            # A pod that was terminating when we first saw it belongs to the group before this one.
            life.pods = {uid: known.get(uid, pod) for uid, pod in life.pods.items()}
            life.pods |= {pod.uid: pod for pod in group.pods if not pod.terminating}
            found.append(life.follow(ready=group.ready))
            # Where LWS leaves a group in place, a pod that has gone has a successor.
            life.pods = {pod.uid: pod for pod in group.pods if pod.uid in life.pods}
            self._lives[key] = life
        return found

    def _missed(self, live: LiveLws, departed: list[Pod]) -> Iterator[Incident | None]:
        """The crashes of groups that came and went between two passes."""
        unseen = [pod for pod in departed if pod.lws == live.name and pod.uid not in self._seen]
        for leader in (
            pod for pod in unseen if self._began and pod.is_leader and pod.revision == live.revision
        ):
            pods = {pod.uid: pod for pod in unseen if pod.group == leader.group and not pod.is_leader}
            key = GroupId(lws=live.name, group=leader.group)
            yield _Life(key=key, leader=leader.uid, pods={leader.uid: leader, **pods}).follow(ready=False)

    def _born(self, key: GroupId, leader: Pod, pods: list[Pod]) -> _Life:
        if self._began:
            return _Life(key=key, leader=leader.uid)
        # What happened before this driver began is in the record already, or is no part of this rollout.
        crashes, lapsed = max(pod.crashes for pod in pods), any(map(has_lapsed, pods))
        return _Life(key=key, leader=leader.uid, crashes=crashes, served=lapsed and not crashes)
