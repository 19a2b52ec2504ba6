"""Sorts a fleet into cohorts: the roles of one slice that move together."""

from typing import NamedTuple

from kubectl_lws.model.options import SIDE_BY_SIDE
from kubectl_lws.model.types import DisaggregatedSet, Role, ScalingPolicy, is_prefill
from kubectl_lws.rollout.groups.demand import Demand, Usage, demand_of
from kubectl_lws.rollout.groups.drain_order import drain_order, drain_ranks
from kubectl_lws.rollout.groups.fleet import Fleet, Member
from kubectl_lws.rollout.groups.pinning import pinned
from kubectl_lws.rollout.groups.role_state import OldGroupSource, Revision, RoleState
from kubectl_lws.rollout.groups.runs import IN_PLACE, NEW, Scheduling, merged, total
from kubectl_lws.rollout.groups.state import CohortState, RemovedLws


class SliceRole(NamedTuple):
    """One role of one slice. A removed role has no `role`, and no `name` of an LWS to end in."""

    role: Role | None
    name: str
    current: Member | None
    # The role's other LWS, which only drain. `Run.lws` is an index into these.
    draining: tuple[Member, ...]

    @property
    def members(self) -> tuple[Member, ...]:
        return (self.current, *self.draining) if self.current else self.draining


class Cohort(NamedTuple):
    slice: int
    slice_roles: tuple[SliceRole, ...]
    state: CohortState
    strategy: str
    # Whether a canary asks it to keep old groups, and it has none to keep or is on its way back.
    ignores_canary: bool = False
    # Whether its budgets let this rollout take every group down at once.
    may_stop_serving: bool = False


def target_of(role: Role, fleet: Fleet) -> int:
    return fleet.targets.get(role.name, max(role.fewest, 1)) if role.replicas is None else role.replicas


def cohorts_of(dset: DisaggregatedSet, fleet: Fleet) -> list[Cohort]:
    """LWS of removed slices are in no cohort; nor are removed roles when no roles are in lockstep. The first
    cohort's state lists those as `removed`."""
    by_slice: dict[int, dict[str, list[Member]]] = {}
    for member in fleet.members:
        by_slice.setdefault(member.slice, {}).setdefault(member.role, []).append(member)
    demands = {role.name: demand_of(role.spec, role.labels) for role in dset.roles}
    cohorts = []
    for index in range(dset.slices):
        found = by_slice.get(index, {})
        for roles in dset.cohorts():
            slice_roles = [
                _slice_role(role, dset.lws_name(index, role), found.get(role.name, [])) for role in roles
            ]
            if roles[0].lockstep:
                removed = (_outdated(dset, members) for name, members in found.items() if name not in demands)
                slice_roles += [_slice_role(None, "", members) for members in removed if members]
            builder = _Builder(dset=dset, fleet=fleet, slice=index, first=roles[0], demands=demands)
            cohorts.append(builder.cohort(slice_roles))
    replacing = {c.state.roles[0].name for c in cohorts if any(role.leaving for role in c.state.roles)}
    cohorts = [_added(cohort) if _is_added(cohort, replacing) else cohort for cohort in cohorts]
    in_cohorts = {
        member.name
        for cohort in cohorts
        for slice_role in cohort.slice_roles
        for member in slice_role.members
    }
    rest = tuple(_removed(member, fleet) for member in fleet.members if member.name not in in_cohorts)
    return [cohorts[0]._replace(state=cohorts[0].state._replace(removed=rest)), *cohorts[1:]]


def _is_added(cohort: Cohort, replacing: set[str]) -> bool:
    """`replacing` has the roles that replace groups in some slice. Once its LWS exist, an added slice is
    known by their `initial-replicas` of 0."""
    members = [member for slice_role in cohort.slice_roles for member in slice_role.members]
    if not members:
        return cohort.state.roles[0].name in replacing
    return not cohort.state.order and all(member.initial == 0 for member in members)


def _added(cohort: Cohort) -> Cohort:
    return cohort._replace(state=cohort.state._replace(added=True, rolling=True))


def _removed(member: Member, fleet: Fleet) -> RemovedLws:
    own = member.demands.get(member.revision, Demand())
    groups = tuple(
        Usage(
            demand=member.demands.get(run.revision, own), groups=1, placed=run.scheduling is Scheduling.PLACED
        )
        for run in member.groups
        for _ in range(run.groups)
    )
    size = len(groups) if member.initial is None else member.initial
    if member.initial == 0:
        size = fleet.sizes.get(member.revision, {}).get(member.role, len(groups))
    oldest = groups[-1].demand if groups else own
    return RemovedLws(
        name=member.name, slice=member.slice, role=member.role, initial_gpus=size * oldest.gpus, groups=groups
    )


def _outdated(dset: DisaggregatedSet, members: list[Member]) -> list[Member]:
    """A removed pool can have groups of today's revision. Nothing replaces those, so they go last."""
    today = {role.revision for role in dset.roles}
    return [m for m in members if today.isdisjoint([m.revision, *(run.revision for run in m.groups)])]


def _slice_role(role: Role | None, name: str, members: list[Member]) -> SliceRole:
    current = next((member for member in members if member.name == name), None)
    others = tuple(member for member in members if member is not current)
    return SliceRole(role=role, name=name, current=current, draining=others)


class _Builder(NamedTuple):
    dset: DisaggregatedSet
    fleet: Fleet
    slice: int
    # Any of the cohort's roles.
    first: Role
    demands: dict[str, Demand]

    def cohort(self, slice_roles: list[SliceRole]) -> Cohort:
        members = [member for slice_role in slice_roles for member in slice_role.members]
        ranks = drain_ranks(self.fleet, members)
        slice_roles = [
            slice_role._replace(
                draining=tuple(sorted(slice_role.draining, key=lambda m: ranks[m.revision], reverse=True))
            )
            for slice_role in slice_roles
        ]
        pins = self._pins(slice_roles)
        canary = self.dset.canary is not None and self.first.lockstep and any(pins.values())
        returning = canary and self._returns_to_baseline(slice_roles)
        roles = [
            self._groups(slice_role, 0 if returning else pins.get(slice_role.name, 0))
            for slice_role in slice_roles
        ]
        # A role that takes the place of a removed one is no scale-up.
        renamed = any(not role.target and role.old for role in roles)
        roles = [role._replace(grows_at_once=False) if renamed and not role.old else role for role in roles]
        names = {run.revision for role in roles for run in role.old_runs}
        order = drain_order(roles, sorted(names, key=ranks.__getitem__, reverse=True))
        roles = [
            self._with_sizes(role, slice_role, order)
            for role, slice_role in zip(roles, slice_roles, strict=True)
        ]
        roles = [
            role if slice_role.role else role._replace(successors=_successors(role, roles))
            for role, slice_role in zip(roles, slice_roles, strict=True)
        ]
        if share := next((role for role in roles if role.pin), None):
            # A removed role keeps its share, or the pinned revision could not serve.
            roles = [
                role
                if role.target
                else role._replace(pin=min(role.old, -(-role.size * share.pin // share.target)))
                for role in roles
            ]
        protected = {name for member in members for name in member.protected}
        state = CohortState(
            roles=tuple(roles),
            order=order,
            rolling=bool(order)
            or any(
                slice_role.current and slice_role.current.initial is not None for slice_role in slice_roles
            ),
            protected=frozenset(
                protected.intersection(order) | ({NEW} if self.first.revision in protected else set())
            ),
            max_skew=self.dset.options.max_skew.value if self.dset.options.max_skew else 0,
            stepped=self.first.lockstep,
        )
        return Cohort(
            slice=self.slice,
            slice_roles=tuple(slice_roles),
            state=pinned(state),
            strategy=self.dset.strategy,
            ignores_canary=returning or (canary and not order),
            may_stop_serving=self._may_stop_serving(state),
        )

    def _may_stop_serving(self, state: CohortState) -> bool:
        """The answer must outlast the old groups, since it decides what a share of `steps` means."""
        sizes = {role.name: role.baseline for role in state.roles}
        if (
            state.rolling
            and not state.order
            and self.first.revision not in (stable := self.fleet.stable.split(","))
        ):
            before = {
                name: n for revision in stable for name, n in self.fleet.sizes.get(revision, {}).items()
            }
            sizes = {role.name: min(role.target, before.get(role.name, 0)) for role in state.roles}
        return any(sizes.values()) and all(sizes[role.name] <= role.unavailable for role in state.roles)

    def _pins(self, slice_roles: list[SliceRole]) -> dict[str, int]:
        """By the name of its LWS, each role's groups that are to stay on an old revision."""
        return {
            slice_role.name: self.dset.pinned(
                self.slice, slice_role.role, target_of(slice_role.role, self.fleet)
            )
            for slice_role in slice_roles
            if slice_role.role
        }

    def _returns_to_baseline(self, slice_roles: list[SliceRole]) -> bool:
        """A canary that is left in git must not keep the revision that a revert takes away."""
        if self.fleet.stable:
            return self.first.revision in self.fleet.stable.split(",")
        ours = [
            slice_role.current.created
            for slice_role in slice_roles
            if slice_role.current and slice_role.current.groups
        ]
        others = [
            member.created for slice_role in slice_roles for member in slice_role.draining if member.groups
        ]
        return self.dset.strategy == SIDE_BY_SIDE and bool(ours and others) and max(ours) < min(others)

    def _groups(self, slice_role: SliceRole, pin: int) -> RoleState:
        """Groups of any other LWS are old, even with the new hash, as after a change of strategy."""
        current = merged(
            run._replace(revision=NEW, protected=False) if run.revision == self.first.revision else run
            for run in (slice_role.current.groups if slice_role.current else ())
        )
        draining = merged(
            run._replace(lws=index)
            for index, member in enumerate(slice_role.draining)
            for run in member.groups
        )
        if (role := slice_role.role) is None:
            name = slice_role.draining[0].role
            removed = RoleState(
                name=name, parent=self.dset.parent_of(name), target=0, surge=0, unavailable=1, demand=Demand()
            )
            return removed.with_groups(current, draining)
        target = target_of(role, self.fleet)
        budget = role.budget(target)
        window = self.dset.options.sliding_window if role.lockstep else None
        policy = self.dset.scaling if role.replicas else ScalingPolicy()
        state = RoleState(
            name=role.name,
            parent=role.parent,
            target=target,
            surge=budget.surge,
            unavailable=budget.unavailable,
            demand=self._located(self.demands[role.name]),
            prefill=is_prefill(role.parent, role.spec),
            extra=bool(slice_role.current and slice_role.current.extra),
            sliding_window=max(1, window.up(target)) if window else None,
            grows_at_once=policy.up_at_once or role.name in self.fleet.grown,
            grown=role.name in self.fleet.grown,
            shrinks_at_once=policy.down_at_once,
        ).with_groups(current, draining)
        return state._replace(pin=pin if state.old else 0)

    def _located(self, demand: Demand) -> Demand:
        """A placement policy gives each slice nodes of its own."""
        return demand._replace(pool=f"{demand.pool} slice {self.slice}") if self.dset.placement else demand

    def _with_sizes(self, role: RoleState, slice_role: SliceRole, order: tuple[str, ...]) -> RoleState:
        demands = {name: demand for member in slice_role.members for name, demand in member.demands.items()}
        sizes = self._initial_sizes(slice_role, role.name, order)
        if role.shrinks_at_once:
            sizes = {name: min(size, role.target) for name, size in sizes.items()}
        revisions = tuple(
            Revision(
                name=name, size=size, demand=self._located(demands[name]) if name in demands else role.demand
            )
            for name, size in sorted(sizes.items())
        )
        return role._replace(revisions=revisions, old_source=_old_source(role, slice_role)).with_groups(
            role.current, role.draining
        )

    def _initial_sizes(self, slice_role: SliceRole, role: str, order: tuple[str, ...]) -> dict[str, int]:
        recorded = self.fleet.sizes
        sizes = {name: recorded[name][role] for name in order if role in recorded.get(name, {})}
        for member in slice_role.members:
            revisions = {run.revision for run in member.groups}
            if member is not slice_role.current:
                revisions.add(member.revision)
            elif slice_role.role:
                revisions.discard(slice_role.role.revision)
            for name in revisions.intersection(order):
                if member.initial is None:
                    sizes[name] = total(member.groups) or sizes.get(name, 0)
                elif not member.initial and member.groups:
                    # An interrupted release added its slice.
                    sizes.setdefault(name, total(member.groups))
                elif name not in sizes or (member is not slice_role.current and name == member.revision):
                    sizes[name] = member.initial
        return sizes


def _successors(removed: RoleState, roles: list[RoleState]) -> tuple[str, ...]:
    return tuple(
        role.name
        for role in roles
        if role.target and role.parent == removed.parent
        if not any(role.initial(revision.name) for revision in removed.revisions)
    )


def _old_source(role: RoleState, slice_role: SliceRole) -> OldGroupSource | None:
    """Old groups are added to the LWS that drains last: on its template, or in place below the partition."""
    if not role.old:
        return None
    if (index := role.old_runs[-1].lws) != IN_PLACE:
        return OldGroupSource(revision=slice_role.draining[index].revision, lws=index)
    return (
        OldGroupSource(revision=slice_role.current.held, lws=IN_PLACE)
        if slice_role.current and slice_role.current.held
        else None
    )
