"""Follows the new groups from pass to pass, and tells their failures from what is no fault of the release.

LWS recreates a whole group when a container restarts, so no pod's `restartCount` shows a crash loop. One
crash is then seen up to three times: the group stops being Ready, a container restarts, and the pods are
replaced. It counts once.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from kubectl_lws.cluster.observe.health import was_ready
from kubectl_lws.cluster.observe.lws import LiveLws
from kubectl_lws.cluster.observe.memory import GroupId
from kubectl_lws.cluster.observe.pods import Pod
from kubectl_lws.cluster.observe.pulls import Pulls
from kubectl_lws.cluster.observe.snapshot import Snapshot
from kubectl_lws.cluster.observe.trouble import TroubleKind
from kubectl_lws.cluster.observe.unplaced import PlacementState
from kubectl_lws.cluster.state.record import PULL_ON
from kubectl_lws.model.types import DisaggregatedSet


class Incident(NamedTuple):
    lws: str
    # Of the group, which for one with an ordinal is that of its leader.
    name: str
    cause: str
    # 0 where an earlier incident has counted it, and only the cause is news.
    failures: int = 1
    # A state, such as a missing Secret, and not an event. It is reported in every pass.
    lasting: bool = False
    # The pod whose pull has failed. That counts only if its Events confirm it.
    pull: Pod | None = None
    # `Pod.detail` of the pod at fault.
    detail: str = ""


@dataclass(kw_only=True)
class _Instance:
    """A group for as long as it has one leader."""

    key: GroupId
    leader: str
    pulls: Pulls
    # Whether LWS replaces it at its first restart.
    is_recreated: bool
    ready: bool = False
    crashes: int = 0
    # It has been Ready, and has not crashed since.
    served: bool = False
    # Its present trouble has been judged. If that was for not being Ready, a crash may yet explain it.
    judged: bool = False
    unexplained: bool = False
    # By an eviction, a preemption or a lost node, until it is Ready again.
    disrupted: bool = False
    # The driver may have removed it, or a pod has gone without our seeing why.
    excused: bool = False
    # Whether the cluster has refused one of its pods, which may then not even exist.
    lacks_room: bool = False
    pods: dict[str, Pod] = field(default_factory=dict)

    def update(self, known: dict[str, Pod]) -> None:
        self.excused |= not self.pods.keys() <= known.keys()
        self.pods = {uid: known.get(uid, pod) for uid, pod in self.pods.items()}

    def follow(self, *, ready: bool) -> Incident | None:
        pods = list(self.pods.values())
        crashes = max(pod.crashes for pod in pods)
        crashes = min(crashes, 1) if self.is_recreated else crashes
        ready_before, new_crashes = self.ready, max(0, crashes - self.crashes)
        self.ready, self.crashes = ready, self.crashes + new_crashes
        self.disrupted = any(pod.disrupted for pod in pods) or (self.disrupted and not ready)
        incident = None
        if not self.disrupted:
            incident = self._crash(pods, new_crashes) if new_crashes else self._trouble(pods, ready_before)
        if ready:
            self.served, self.judged, self.unexplained, self.excused = True, False, False, False
        return incident

    def end(self) -> Incident | None:
        if self.judged or self.disrupted or self.excused or self._waits_for_the_cluster():
            return None
        return self._incident(self._eviction() or "it was recreated")

    def _crash(self, pods: list[Pod], crashes: int) -> Incident | None:
        failures, self.unexplained, self.served, self.judged = crashes - self.unexplained, False, False, True
        if self._waits_for_the_cluster():
            return None
        cause = self._eviction() or max(pods, key=lambda pod: pod.crashes).last_exit
        return self._incident(cause or "a container restarted", failures)

    def _trouble(self, pods: list[Pod], ready_before: bool) -> Incident | None:
        if self.ready or any(pod.terminating for pod in pods):
            return None
        troubles = [(pod, pod.trouble) for pod in pods if pod.trouble]
        for pod, trouble in troubles:
            if trouble.kind is TroubleKind.PULL_FAILED:
                return self._incident(trouble.summary, lasting=True)._replace(pull=pod)
        for _, trouble in troubles:
            if trouble.kind in (TroubleKind.CONTAINER_WAITING, TroubleKind.FAILED):
                # A leader that gives up on its workers again and again ends in CrashLoopBackOff.
                waits = self.crashes and not all(pod.created_containers for pod in pods)
                return None if waits else self._incident(trouble.summary, lasting=True)
        if self.served and not self.excused:
            self.unexplained |= ready_before
            return self._incident("it stopped being Ready", lasting=not ready_before)
        return None

    def _waits_for_the_cluster(self) -> bool:
        """Whether one of its pods has no node, or is pulling. vLLM's leader gives up on such a worker."""
        waiting = [pod for pod in self.pods.values() if not (pod.placement.placed and pod.created_containers)]
        return self.lacks_room or any(
            not pod.placement.placed
            or (pod.trouble and pod.trouble.kind is TroubleKind.PULL_FAILED)
            or self.pulls.is_under_way(pod)
            for pod in waiting
        )

    def _eviction(self) -> str:
        return next((f"it was evicted: {pod.eviction}" for pod in self.pods.values() if pod.eviction), "")

    def _incident(self, cause: str, failures: int = 1, *, lasting: bool = False) -> Incident:
        self.judged = True
        name = f"{self.key.lws}-{self.key.group}"
        pod = max(
            self.pods.values(), key=lambda pod: (bool(pod.eviction), pod.crashes, pod.failing, not pod.ready)
        )
        return Incident(self.key.lws, name, cause, failures, lasting, detail=pod.detail)


def _failed_pre_pulls(snapshot: Snapshot) -> Iterator[Incident]:
    for pull in snapshot.pre_pulls.running.values():
        if pull.pod and (trouble := pull.pod.trouble):
            failed = pull.pod if trouble.kind is TroubleKind.PULL_FAILED else None
            cause = f"its pod {trouble.text}"
            yield Incident(lws="", name=PULL_ON + pull.node, cause=cause, lasting=True, pull=failed)


class Incidents:
    def __init__(self, dset: DisaggregatedSet, pulls: Pulls) -> None:
        self._revisions = {
            dset.lws_name(index, role): role.revision for index in range(dset.slices) for role in dset.roles
        }
        self._pulls = pulls
        self._instances: dict[GroupId, _Instance] = {}
        self._replicas: dict[str, int] = {}
        # The UIDs of the pods that it has followed, or has seen depart.
        self._seen: set[str] = set()
        self._began = False

    def lws_of_release(self, snapshot: Snapshot) -> list[LiveLws]:
        lives = snapshot.lws.values()
        return [
            live for live in lives if self._revisions.get(live.name) == live.revision and not live.deleted
        ]

    def since_last(self, snapshot: Snapshot) -> list[Incident]:
        departed = {pod.uid: pod for pod in snapshot.departed}
        found: list[Incident | None] = []
        before, self._instances = self._instances, {}
        for live in self.lws_of_release(snapshot):
            found += [*self._follow(live, before, departed, snapshot), *self._missed(live, snapshot.departed)]
        # A direct read can show that a pod has gone before the watch says so, and the two must count once.
        self._seen.update(departed, *(instance.pods for instance in self._instances.values()))
        self._began = True
        return [*filter(None, found), *_failed_pre_pulls(snapshot)]

    def _follow(
        self, live: LiveLws, before: dict[GroupId, _Instance], departed: dict[str, Pod], snapshot: Snapshot
    ) -> list[Incident | None]:
        found: list[Incident | None] = []
        shrunk = live.replicas < self._replicas.get(live.name, 0)
        self._replicas[live.name] = live.replicas
        wanted = {slot.group for slot in live.slots if slot.revision == live.revision}
        known = {**departed, **{pod.uid: pod for pod in live.pods}}
        for instance in (each for each in before.values() if each.key.lws == live.name):
            instance.update(known)
            leader = known.get(instance.leader)
            if leader is None or leader.terminating or leader.uid in departed:
                # With Hash identity a Deployment chooses which groups go.
                instance.excused |= shrunk if live.hashed else instance.key.group not in wanted
                # The last word on its pods may be all that tells of a crash or an eviction.
                instance.ready = instance.served = False
                found += [instance.follow(ready=False), instance.end()]
        unplaced = (each for each in snapshot.memory.unplaced if each.lws == live.name)
        refused = {each.group for each in unplaced if each.state is not PlacementState.WAITING}
        for name, group in live.groups.items():
            leader = group.leader
            if not (name in wanted and leader and live.revision_of(leader) == live.revision):
                continue
            if leader.uid in departed:
                continue
            key = GroupId(lws=live.name, group=name)
            same = key in before and before[key].leader == leader.uid
            instance = self._instances[key] = before[key] if same else self._new(live, leader, group.pods)
            # A pod of another revision, or one that is terminating, belongs to the group before this one.
            own = (pod for pod in group.pods if pod.revision == leader.revision and not pod.terminating)
            instance.pods |= {pod.uid: pod for pod in own}
            instance.lacks_room = name in refused
            found.append(instance.follow(ready=group.ready))
            # Where LWS leaves a group in place, a pod that has gone has a successor.
            instance.pods = {pod.uid: pod for pod in group.pods if pod.uid in instance.pods}
        return found

    def _missed(self, live: LiveLws, departed: list[Pod]) -> Iterator[Incident | None]:
        """The crashes of groups that came and went between two passes."""
        unseen = [pod for pod in departed if pod.lws == live.name and pod.uid not in self._seen]
        for leader in unseen if self._began else ():
            if leader.is_leader and leader.revision == live.revision:
                instance = self._new(live, leader, [])
                workers = (pod for pod in unseen if pod.group == leader.group and not pod.is_leader)
                instance.pods = {pod.uid: pod for pod in (leader, *workers)}
                yield instance.follow(ready=False)

    def _new(self, live: LiveLws, leader: Pod, pods: list[Pod]) -> _Instance:
        instance = _Instance(
            key=GroupId(lws=live.name, group=leader.group),
            leader=leader.uid,
            pulls=self._pulls,
            is_recreated=live.spec["leaderWorkerTemplate"].get("restartPolicy") not in ("None", "Default"),
        )
        if not self._began:
            # What happened before this driver began is in the record already, or is no part of this rollout.
            instance.crashes = max(pod.crashes for pod in pods)
            instance.judged = bool(instance.crashes)
            instance.served = any(map(was_ready, pods)) and not instance.crashes
        return instance
