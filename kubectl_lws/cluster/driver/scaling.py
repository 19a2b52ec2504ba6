"""Keeps a role at the size that its load needs, in every phase of a rollout.

The record has two sizes for such a role. `asked` is what its autoscaler or a person wants, and `targets` is
what the planner works towards. For a rise, the driver first *requests* groups at the top of one LWS, and the
planner does not see those. A request that gets nodes raises the target. One that is refused stays pending,
for a node autoscaler to see, and is withdrawn whenever the rollout itself needs room.
"""

from collections.abc import Iterator
from itertools import takewhile

from kubectl_lws import keys
from kubectl_lws.cluster.driver.actions import (
    Action,
    Decision,
    ExtendOldPodGroups,
    ProvidePodGroups,
    RecordTarget,
    RememberRefusal,
    RememberUnfit,
    report,
    write,
)
from kubectl_lws.cluster.driver.rendered import RenderedSet
from kubectl_lws.cluster.driver.resize import set_replicas
from kubectl_lws.cluster.observe.fleet import fleet_of
from kubectl_lws.cluster.observe.lws import LiveLws, NotedSize
from kubectl_lws.cluster.observe.snapshot import Snapshot
from kubectl_lws.cluster.observe.unplaced import NO_NODES, PlacementState, Unplaced
from kubectl_lws.cluster.state.edits import set_target
from kubectl_lws.cluster.state.record import Record
from kubectl_lws.cluster.status.outcome import Notice, Reason
from kubectl_lws.model.types import Role
from kubectl_lws.model.values import Amount
from kubectl_lws.rollout.groups.cohorts import Cohort, cohorts_of
from kubectl_lws.rollout.groups.runs import IN_PLACE, NEW, Scheduling, total
from kubectl_lws.rollout.groups.state import CohortState
from kubectl_lws.rollout.routes.shortfall import finishes
from kubectl_lws.rollout.rules.availability import removal_limits, serving
from kubectl_lws.rollout.rules.room import Room, new_fleet, usage_of, weight
from kubectl_lws.text import count


class Scaling:
    """One pass's view of the roles that follow their load."""

    def __init__(
        self, wanted: RenderedSet, snapshot: Snapshot, record: Record, cohorts: list[Cohort]
    ) -> None:
        self._snapshot, self._record, self._cohorts = snapshot, record, cohorts
        roles = [
            _ScaledRole(wanted, snapshot, record, cohort, index, each.role)
            for cohort in cohorts
            for index, each in enumerate(cohort.slice_roles)
            if each.role and each.role.name in record.asked and each.name not in wanted.spared
        ]
        self._external = [role for role in roles if role.role.replicas is None]
        self._static = [role for role in roles if role.role.replicas is not None]

    def follow_load(self) -> Decision | None:
        """What must be written before the planner runs, if anything."""
        for name in dict.fromkeys(role.name for role in self._static if role.asked != role.target):
            adding = [action for role in self._static if role.name == name for action in role.add_at_once()]
            return write([*adding, RecordTarget(role=name, size=self._record.asked[name])])
        for role in self._external:
            if actions := role.admit() or role.withdraw_unwanted() or role.use_surge() or role.shrink():
                return write(actions)
            if role.asked != self._snapshot.memory.refused_sizes.get(role.name) and (
                asking := role.request()
            ):
                return asking
        return None

    def around(self, planned: Decision) -> Decision:
        """Keeps the requests out of the way of the planner's decision."""
        outcome, roles = planned.outcome, self._external
        if outcome.finished:
            return planned._replace(
                actions=[*planned.actions, *(a for r in roles for a in r.end(outcome.reason))]
            )
        needs_room, busy = planned.needs_room, bool(roles) and self._is_busy()
        # An autoscaler that writes to the LWS itself would make a withdrawn request again at once.
        if needs_room or (busy and not self._record.thawed):
            for role in (role for role in roles if role.requested):
                if role.refusal or not role.unanswered:
                    return role.make_way()
                if needs_room:
                    return report(Reason.PLACING, f"waiting for the scheduler to place more of {role.name}")
        for role in self._too_large() if outcome.reason is Reason.SHORT_OF_ROOM else ():
            unfit = RememberUnfit(role=role.name, size=role.target)
            return write([unfit, RecordTarget(role=role.name, size=role.target - 1)])
        if not (needs_room or busy or outcome.wrote or outcome.meaning.momentary):
            planned = next(filter(None, (role.request() for role in roles)), planned)
        return planned.noting([notice for role in roles for notice in role.no_room()])

    def _is_busy(self) -> bool:
        """Whether room is being freed or waited for. A request could then take what the rollout counts on."""
        snapshot = self._snapshot
        requests = [group for role in self._external for group in role.unplaced_requests]
        return any(pod.terminating and not pod.is_overdue(snapshot.at) for pod in snapshot.pods) or any(
            group.state in NO_NODES and group not in requests for group in snapshot.memory.unplaced
        )

    def _too_large(self) -> Iterator["_ScaledRole"]:
        """When the rollout has no room, a fall cannot wait. Nor can a target stay that does not fit, as when
        a request has got the nodes that were freed for a new group."""
        fleet = [usage for cohort in self._cohorts for usage in new_fleet(cohort.state)]
        refused = any(shortage.refuses(fleet) for shortage in self._snapshot.memory.shortages)
        for role in self._external:
            unfit = self._record.grown.get(role.name) and (refused or role.placed < role.target)
            if unfit or max(role.asked, 1) < role.target:
                yield role


class _ScaledRole:
    def __init__(
        self, wanted: RenderedSet, snapshot: Snapshot, record: Record, cohort: Cohort, index: int, role: Role
    ) -> None:
        self._wanted, self._snapshot, self._record = wanted, snapshot, record
        self._cohort, self._index, self._state = cohort, index, cohort.state.roles[index]
        self._slice_role = cohort.slice_roles[index]
        self._lives = [snapshot.lws[member.name] for member in self._slice_role.members]
        self._groups = self._state.old + self._state.new
        self.role, self.name = role, role.name
        self.asked = record.asked[role.name]
        self.target = record.targets.get(role.name, self._state.target)
        self.placed = total(run for run in self._state.runs if run.scheduling is Scheduling.PLACED)
        self.requested = sum(live.requested for live in self._lives)
        self.unplaced_requests = [group for live in self._lives for group in self._requests(live) if group]
        self.refusal = next((g for g in self.unplaced_requests if g.state is PlacementState.REFUSED), None)
        self.unanswered = bool(self.unplaced_requests) or any(live.unsettled for live in self._lives)

    def _requests(self, live: LiveLws) -> list[Unplaced | None]:
        """From the lowest ordinal up. None for a group that has nodes, or soon will."""
        unplaced = self._snapshot.memory.unplaced
        found = {
            group.group: group for group in unplaced if group.lws == live.name and group.state in NO_NODES
        }
        return [found.get(slot.group) for slot in live.slots[live.counted :]]

    def request(self) -> Decision | None:
        groups = min(self.asked - self.target, self.asked + self._state.surge - self._groups) - self.requested
        if groups <= 0 or (live := self._destination()) is None:
            return None
        size = NotedSize(counted=live.counted, requested=live.requested + groups)
        message = f"{self.name} needs {count(self.asked, 'group')}, so {live.name} gets {groups} more"
        notice = Notice(reason="RoleScaled", message=message, warning=False)
        return write([*self._pod_groups(live, size.replicas), *self._set(live, size)]).noting([notice])

    def add_at_once(self) -> list[Action]:
        """For a static role after `kubectl lws scale`. Its target is in the set, whatever room there is."""
        most = self.asked + (self._state.surge if self._cohort.state.rolling else 0)
        groups = min(self.asked - self.target, most - self._groups)
        if groups <= 0 or (live := self._destination()) is None:
            return []
        replicas = live.replicas + groups
        adding = set_replicas(self._wanted, live, replicas, self._intended(self.asked))
        return [*self._pod_groups(live, replicas), *adding]

    def _destination(self) -> LiveLws | None:
        """The LWS that gets more groups. None while it has yet to be made, or to get its new template."""
        source, state, slice_role = self._state.old_source, self._cohort.state, self._slice_role
        serves = serving(state).revisions | state.protected
        if source and source.lws != IN_PLACE and source.revision in serves and not self._is_proven():
            return self._snapshot.lws[slice_role.draining[source.lws].name]
        current = slice_role.current
        usable = current and (current.revision == self.role.revision or self._record.paused)
        return self._snapshot.lws[slice_role.name] if usable else None

    def _is_proven(self) -> bool:
        """Whether the release has passed its first gate: its first share, and any pause that follows that."""
        state, steps = (
            self._cohort.state,
            self._wanted.dset.options.steps if self._cohort.state.stepped else (),
        )
        shares = [index for index, step in enumerate(steps) if isinstance(step, Amount)]
        passed = self._record.steps_passed >= (shares[1] if len(shares) > 1 else len(steps))
        return self._record.analysis is None or (passed and NEW in serving(state).revisions)

    def _pod_groups(self, live: LiveLws, ordinals: int) -> list[Action]:
        if live.revision != self.role.revision:
            return [ExtendOldPodGroups(live=live, ordinals=ordinals)]
        return [ProvidePodGroups(slice=self._cohort.slice, role=self.role, ordinals=ordinals)]

    def admit(self) -> list[Action]:
        """Shows the planner the requests that have got nodes."""
        for live in (live for live in self._lives if live.requested and not live.unsettled):
            placed = len(list(takewhile(lambda group: group is None, self._requests(live))))
            if (groups := min(placed, self.asked + self._state.surge - self._groups)) > 0:
                target = max(self.target, min(self.asked, self.target + groups))
                size = NotedSize(counted=live.counted + groups, requested=live.requested - groups)
                raising = RecordTarget(role=self.name, size=target, revision=live.revision)
                return [raising, *self._set(live, size, target)]
        return []

    def withdraw_unwanted(self) -> list[Action]:
        unwanted = self.requested - max(0, self.asked - self.target)
        return self._withdraw(unwanted) if unwanted > 0 and not self._record.thawed else []

    def make_way(self) -> Decision:
        remember = RememberRefusal(role=self.name, size=self.asked)
        return write([*self._withdraw(self.requested), remember]).noting(self.no_room())

    def _withdraw(self, groups: int) -> list[Action]:
        live = next(live for live in self._lives if live.requested)
        return self._set(live, NotedSize(counted=live.counted, requested=max(0, live.requested - groups)))

    def no_room(self) -> list[Notice]:
        if not self.refusal:
            return []
        message = f"{self.name} needs {count(self.asked, 'group')}, and there is no room for more than it has"
        return [Notice(reason="ScaleShortOfRoom", message=f"{message}: {self.refusal.detail}")]

    def use_surge(self) -> list[Action]:
        """On a full cluster, gives the load the room of a surge group, if the rollout can do without it."""
        memory = self._snapshot.memory
        if self.asked <= self.target or not (self.refusal or self.name in memory.refused_sizes):
            return []
        # A higher target raises the floor, which would take back a release while its group is being deleted.
        if memory.unfit_targets.get(self.name) == self.target + 1 or any(
            live.released for live in self._lives
        ):
            return []
        state = self._with_target(self.target + 1)
        held = weight([usage for usage in usage_of(state) if usage.placed])
        if weight(new_fleet(state)) <= held and finishes(state, Room(limit=held, shortages=memory.shortages)):
            return [RecordTarget(role=self.name, size=self.target + 1)]
        return []

    def _with_target(self, size: int) -> CohortState:
        dset, record = self._wanted.dset, set_target(self._record, self.name, size)
        states = (cohort.state for cohort in cohorts_of(dset, fleet_of(dset, self._snapshot, record)))
        return next(state for state in states if any(role.name == self.name for role in state.roles))

    def shrink(self) -> list[Action]:
        """Follows a fall with old groups only. In place it waits, since LWS would remove the newest."""
        asked, leaving = max(self.asked, 1), self._state.leaving
        if asked >= self.target or not leaving or leaving[0].lws == IN_PLACE:
            return []
        live = self._snapshot.lws[self._slice_role.draining[leaving[0].lws].name]
        if any(each.unsettled for each in self._lives):
            return []
        state = self._with_target(asked)
        spare = next(removal_limits(state))[self._index]
        groups = max(0, min(spare, live.replicas - 1, self._groups - asked))
        # The planner would withdraw new groups, if the role had more than its target and its surge.
        target = max(asked, min(self.target, self._groups - groups - state.roles[self._index].surge))
        if not groups and target == self.target:
            return []
        size = NotedSize(counted=live.replicas - groups, requested=0)
        intended = min(target, self._state.initial(live.revision))
        return [*self._set(live, size, intended), RecordTarget(role=self.name, size=target)]

    def end(self, reason: Reason) -> Iterator[Action]:
        """Leaves the role at the size that was last asked for. At a pin, a fall would remove the canary."""
        for live in self._lives:
            replicas = live.replicas
            if live.name == self._slice_role.name:
                replicas = self.asked if reason is Reason.COMPLETE else max(replicas, self.asked)
                yield from self._pod_groups(live, replicas) if replicas > live.replicas else ()
            yield from set_replicas(self._wanted, live, replicas, {keys.REPLICAS: None})

    def _set(self, live: LiveLws, size: NotedSize, intended: int | None = None) -> list[Action]:
        noted = {keys.REPLICAS: str(size), **({} if intended is None else self._intended(intended))}
        return set_replicas(self._wanted, live, size.replicas, noted)

    def _intended(self, size: int) -> dict[str, str]:
        return {keys.INITIAL_REPLICAS: str(size)} if self._cohort.state.rolling else {}
