"""Carries out the planner's answer for one cohort, the same way under both strategies.

Each method that writes says so, and the driver then looks again before it goes on.
"""

from kubectl_lws import keys
from kubectl_lws.cluster import drift
from kubectl_lws.cluster.gangs import Gangs
from kubectl_lws.cluster.live import LiveLws
from kubectl_lws.cluster.observer import Snapshot
from kubectl_lws.cluster.writes import LwsWriter, held, unavailable_for
from kubectl_lws.model.options import SIDE_BY_SIDE
from kubectl_lws.model.types import DisaggregatedSet
from kubectl_lws.objects import Obj, name_of
from kubectl_lws.rollout.cohorts import Cohort, Setting, settings_for
from kubectl_lws.rollout.state import IN_PLACE, Move, RoleState, total


def lives_of(cohort: Cohort, snapshot: Snapshot) -> list[LiveLws]:
    names = (
        name for lane in cohort.lanes for name in (lane.name, *(member.name for member in lane.draining))
    )
    return [snapshot.lws[name] for name in names if name in snapshot.lws]


class Mover:
    def __init__(self, dset: DisaggregatedSet, rendered: list[Obj], writer: LwsWriter, gangs: Gangs) -> None:
        self.dset, self.writer, self.gangs = dset, writer, gangs
        self.wanted = {name_of(obj): obj for obj in rendered if obj["kind"] == keys.LWS_KIND}
        # A webhook may change what we write. These keep us from writing the same thing for ever.
        self._adopted: set[str] = set()
        self._restored: dict[str, int] = {}

    def adopt(self, cohort: Cohort, snapshot: Snapshot) -> bool:
        """Give each role its LWS, on the new template and held, so that nothing restarts yet."""
        wrote = False
        for lane, role in zip(cohort.lanes, cohort.state.roles, strict=True):
            if lane.role is None:
                continue
            self.gangs.provide(cohort.slice, lane.role)
            wanted, live = self.wanted[lane.name], snapshot.lws.get(lane.name)
            if live is None and cohort.state.order:
                self.writer.create(wanted, 0, role.target)
            elif live is None:
                self.gangs.provide(cohort.slice, lane.role, role.target)
                self.writer.create(wanted, role.target, None)
            elif not live.deleted and self._needs_hold(live, wanted):
                self._hold(live, wanted)
            else:
                continue
            wrote = True
        return wrote

    def _needs_hold(self, live: LiveLws, wanted: Obj) -> bool:
        if live.revision != wanted["metadata"]["labels"][keys.REVISION]:
            return True
        if live.obj["metadata"]["uid"] not in self._adopted:
            if drift.template_differs(live.obj, wanted):
                return True
            self._adopted.add(live.obj["metadata"]["uid"])
        # A plain apply has set LWS rolling at its own pace.
        surging = (
            live.leaders is not None and live.leaders.replicas > live.replicas and not live.leaders.uniform
        )
        return live.initial is None and bool(live.released or (surging and live.rolling.get("maxSurge")))

    def _hold(self, live: LiveLws, wanted: Obj) -> None:
        own_surge = (
            live.leaders.replicas
            if live.leaders and live.rolling.get("maxSurge") and not live.leaders.uniform
            else 0
        )
        replicas = max(live.replicas, own_surge)
        spec = (
            {**wanted["spec"], "replicas": replicas}
            if live.hashed
            else held(wanted["spec"], replicas, replicas)
        )
        initial = {keys.INITIAL_REPLICAS: str(live.replicas if live.initial is None else live.initial)}
        self.writer.patch(live, spec, {**self.writer.moving, **initial}, rendered=wanted)
        self._adopted.add(live.obj["metadata"]["uid"])

    def release(self, cohort: Cohort, snapshot: Snapshot) -> bool:
        """Replace the groups that the partition has released. The StatefulSet would do it one at a
        time, or not at all past a broken group."""
        wrote = False
        for live in filter(None, (snapshot.lws.get(lane.name) for lane in cohort.lanes)):
            leaders = live.leaders
            if live.initial is None or live.deleted or leaders is None or leaders.revision != live.revision:
                continue
            # Something else scaled it down, and growing again from here would use the old template.
            partition = min(live.partition, live.replicas)
            needed = unavailable_for(live, live.replicas, partition) if leaders.partition > partition else 0
            allowed = live.rolling.get("maxUnavailable")
            if partition < live.partition or needed > (allowed if isinstance(allowed, int) else 0):
                self.writer.patch(live, held(live.spec, live.replicas, partition, max(needed, 1)))
                wrote = True
            elif leaders.observed:
                for pod in live.released:
                    if int(pod.group) >= leaders.partition:
                        self.writer.delete_leader(pod.name, pod.uid)
        return wrote

    def move(self, cohort: Cohort, moves: tuple[Move, ...], snapshot: Snapshot) -> None:
        """Shrink first. Growth waits for the next look, when the removed groups are terminating."""
        changes: list[tuple[LiveLws, Setting, RoleState]] = []
        lanes = zip(cohort.lanes, cohort.state.roles, moves, strict=True)
        # The slowest role goes first, so that a driver killed half way leaves no role further ahead.
        for lane, role, move in sorted(lanes, key=lambda entry: total(entry[1].new) / (entry[1].target or 1)):
            for name, setting in settings_for(lane, role, move).items():
                live = snapshot.lws[name]
                in_place = name == lane.name and any(run.lws == IN_PLACE for run in role.old)
                if setting.replicas == live.replicas and not (in_place and move.remove):
                    continue
                if move.remove < 0:
                    self.gangs.extend_old(live, setting.partition or setting.replicas)
                if lane.role and name == lane.name:
                    self.gangs.provide(cohort.slice, lane.role, setting.replicas)
                changes.append((live, setting if in_place else setting._replace(partition=None), role))
        shrinking = [
            change
            for change in changes
            if change[0].name not in self.wanted and change[1].replicas < change[0].replicas
        ]
        for live, setting, role in shrinking or changes:
            spec = {**live.spec, "replicas": setting.replicas}
            if setting.partition is not None:
                spec = held(
                    spec,
                    setting.replicas,
                    setting.partition,
                    unavailable_for(live, setting.replicas, setting.partition),
                )
            self.writer.patch(
                live, spec, {**self.writer.moving, keys.INITIAL_REPLICAS: self._initial(cohort, live, role)}
            )

    def _initial(self, cohort: Cohort, live: LiveLws, role: RoleState) -> str | None:
        if not cohort.state.rolling:
            return None
        if live.name in self.wanted and self.dset.strategy == SIDE_BY_SIDE:
            return str(role.target)
        return str(live.replicas if live.initial is None else live.initial)

    def drop_drained(self, cohort: Cohort, snapshot: Snapshot) -> None:
        for member in (member for lane in cohort.lanes for member in lane.draining):
            live = snapshot.lws[member.name]
            if member.revision not in cohort.state.order and not live.replicas and not live.pods:
                self.writer.delete(live)

    def restore(self, cohort: Cohort, snapshot: Snapshot) -> bool:
        """Write the rendered values, so that a plain apply afterwards changes nothing."""
        wrote = False
        for lane, role in zip(cohort.lanes, cohort.state.roles, strict=True):
            # Under a pin, both sides remember the size that they share.
            shared = {
                keys.INITIAL_REPLICAS: str(role.target or role.size) if lane.draining and role.old else None
            }
            for live in (snapshot.lws[member.name] for member in lane.draining if role.old):
                wrote |= self.writer.patch(live, None, shared, extra=self._keep(live)) is not live.obj
            if lane.role is None:
                continue
            live, wanted = snapshot.lws[lane.name], self.wanted[lane.name]
            spec = None
            if self._restored.get(live.name) != live.obj["metadata"]["generation"] and drift.spec_differs(
                live.obj, wanted
            ):
                spec = {"replicas": live.replicas, **wanted["spec"]}
            annotations = {**shared, **drift.replicas_let_go(live.obj, wanted)}
            result = self.writer.patch(
                live, spec, annotations, rendered=wanted, extra=self.writer.owner_operations(live, keep=False)
            )
            self._restored[live.name] = result["metadata"]["generation"]
            wrote |= result["metadata"]["resourceVersion"] != live.obj["metadata"]["resourceVersion"]
        return wrote

    def _keep(self, live: LiveLws) -> list[Obj]:
        return self.writer.owner_operations(live, keep=True) if self.writer.owner else []
