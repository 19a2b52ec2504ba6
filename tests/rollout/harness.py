"""Connects the planner to the model world, as the driver connects it to a cluster, and checks every step."""

from copy import copy
from dataclasses import replace
from fractions import Fraction

from kubectl_lws.model.values import Pause
from kubectl_lws.rollout.groups.cohorts import cohorts_of
from kubectl_lws.rollout.groups.demand import demand_of
from kubectl_lws.rollout.groups.fleet import Fleet, Member
from kubectl_lws.rollout.groups.runs import Run, Scheduling, merged
from kubectl_lws.rollout.groups.settings import settings_for
from kubectl_lws.rollout.planner.batches import due_step
from kubectl_lws.rollout.planner.decide import Limits, decide
from kubectl_lws.rollout.planner.decision import Verdict
from kubectl_lws.rollout.planner.learning import RefusedGroup, learn
from tests.rollout.checker import GroupCounts, Rules, budget_violations, undeclared, violations
from tests.rollout.world import Group, Lws
from tests.support import gpus, make_set, parsed, role, rolling


def shaped(shape, image, hashed=False, pods=None, slices=1, fields=None, **options):
    """By role, `shape` has replicas, maxSurge and maxUnavailable, and `pods` the size and a pod's GPUs.
    A name such as `decode-long` is a pool. `fields` go into the set's spec."""
    identity = {"groupIdentity": "Hash"} if hashed else {}
    roles = {}
    for name, (replicas, surge, unavailable) in shape.items():
        size, each = (pods or {}).get(name, (1, 0))
        parent, _, pool = name.partition("-")
        budgets = {"maxSurge": surge, "maxUnavailable": unavailable}
        spec, container = {**({} if pool else rolling(**budgets)), **identity}, gpus(each) if each else {}
        roles.setdefault(
            parent, role(parent, 1 if pool else replicas, image, size, spec=spec, container=container)
        )
        if pool:
            roles[parent].setdefault("subRoles", []).append({"name": pool, "replicas": replicas, **budgets})
    return parsed(make_set(*roles.values(), spec={"slices": slices, **(fields or {})}, **options))


class Rollout:
    def __init__(self, dset, nodes=None):
        self.world = {
            dset.lws_name(index, r): Lws(
                r.name,
                index,
                r.revision,
                r.hashed,
                groups=[Group(r.revision, ready=True) for _ in range(r.replicas)],
                held=r.revision,
            )
            for index in range(dset.slices)
            for r in dset.roles
        }
        self.sizes, self.demands, self.served, self.nodes = {}, {}, {dset.revision}, nodes
        self.waivers, self.startups, self.stable = [], 0, dset.revision
        # Without this it takes groups that are short of room for ones that are starting.
        self.learns = True
        self._register(dset)
        if nodes:
            nodes.pack(self._pods())

    def _register(self, dset):
        self.dset = dset
        self.sizes.pop(dset.revision, None)
        self.sizes[dset.revision] = {r.name: r.replicas for r in dset.roles}
        self.demands.update({(r.revision, r.name): demand_of(r.spec, r.labels) for r in dset.roles})

    def begin(self, dset):
        self._register(dset)
        self.passed, self.shortages = 0, ()
        had = {lws.slice for lws in self.world.values() if lws.initial != 0}
        for index in range(dset.slices):
            for r in dset.roles:
                size = r.replicas if index in had else 0
                blank = Lws(r.name, index, r.revision, r.hashed, size, held=r.revision)
                lws = self.world.setdefault(dset.lws_name(index, r), blank)
                if all(group.ready and group.revision == lws.revision for group in lws.groups):
                    lws.held = lws.revision
                lws.revision = r.revision
                lws.initial = size if dset.strategy == "side-by-side" else lws.initial
        for lws in self.world.values():
            lws.initial = len(lws.groups) if lws.initial is None else lws.initial
        skew, window = dset.options.max_skew, dset.options.sliding_window
        target = {name: size for name, size in self.sizes[dset.revision].items() if size}
        # After an Immediate scale-down, no revision is meant to be larger than the new one.
        most = target if dset.scaling.down_at_once else {}
        sizes = {
            revision: {name: min(size, most.get(name, size)) for name, size in own.items() if size}
            for revision, own in self.sizes.items()
        }
        self.rules = Rules(
            new=dset.revision,
            target=target,
            surge={r.name: r.budget(r.replicas).surge for r in dset.roles},
            unavailable={r.name: r.budget(r.replicas).unavailable for r in dset.roles},
            pin={},
            sizes=sizes,
            served=self.served,
            skew=Fraction(skew.value if skew else 0, 100),
            window=window and window.value,
            at_once=frozenset(target if dset.scaling.up_at_once else ()),
        )

    def census(self, index=0, world=None):
        pin = {r.name: self.dset.pinned(index, r, r.replicas) for r in self.dset.roles}
        rules = replace(self.rules, pin=dict.fromkeys(pin, 0) if self._is_reverting_a_canary() else pin)
        return GroupCounts([lws for lws in (world or self.world).values() if lws.slice == index], rules)

    def _is_reverting_a_canary(self):
        return self.dset.canary and self.dset.revision == self.stable

    def groups(self):
        return [group for lws in self.world.values() for group in lws.groups]

    def _pods(self):
        demands = {g: self.demands[g.revision, lws.role] for lws in self.world.values() for g in lws.groups}
        return {group: [demand.largest_pod] * demand.pods for group, demand in demands.items()}

    def gpus(self):
        return sum(map(sum, self._pods().values()))

    def _protects(self, group):
        return not (group.ready or group.dead) and group.revision in self.served

    def _has_new_pods_up(self, lws):
        return any(g.revision == self.rules.new and (g.ready or g.too_young) for g in lws.groups)

    def _member(self, name, lws):
        runs = (
            Run(
                revision=group.revision,
                ready=group.ready,
                groups=1,
                protected=self._protects(group),
                scheduling=Scheduling.PLACED if group.placed or not self.learns else Scheduling.SHORT,
            )
            for group in lws.removal_order()
        )
        revisions = {group.revision for group in lws.groups}
        return Member(
            name=name,
            slice=lws.slice,
            role=lws.role,
            revision=lws.revision,
            spec={},
            groups=merged(runs),
            initial=lws.initial,
            held=lws.held if lws.held in revisions else None,
            extra=lws.extra,
            demands={revision: self.demands[revision, lws.role] for revision in (*revisions, lws.revision)},
            protected=frozenset(self.served),
        )

    def cohorts(self):
        members = [self._member(name, lws) for name, lws in self.world.items()]
        return cohorts_of(self.dset, Fleet(members=members, sizes=self.sizes, targets={}, stable=self.stable))

    def step(self):
        """Decides once, checks the result, and returns the verdicts, or the pause that it has just passed."""
        if self.nodes:
            self.nodes.schedule(self._pods())
        for index in range(self.dset.slices):
            self.served |= self.census(index).complete()
            up = {
                lws.role for lws in self.world.values() if lws.slice == index and self._has_new_pods_up(lws)
            }
            if up >= self.rules.target.keys():
                self.served.add(self.rules.new)
        cohorts, options = self.cohorts(), self.dset.options
        short = [
            RefusedGroup(
                demand=self.demands[group.revision, lws.role],
                placed_pods=len(group.nodes),
                by_quota=self.nodes.is_quota,
            )
            for lws in self.world.values()
            for group in lws.groups
            if self.learns
            and not group.placed
            and (group.revision == self.rules.new or self._protects(group))
        ]
        before = self.shortages
        self.shortages = learn(before, [cohort.state for cohort in cohorts], short)
        room = {"spare_gpus": options.spare_gpus, "shortages": self.shortages}
        self.passed, share = due_step(
            options.steps, self.passed, cohorts, options.max_concurrent_slices, **room
        )
        if isinstance(share, Pause):
            self.passed += 1
            return share
        limits = Limits(
            concurrent_slices=options.max_concurrent_slices,
            **room,
            is_news=not set(self.shortages) <= set(before),
            live=bool(self.nodes) and self.learns,
        )
        decisions = decide(cohorts, share, limits)
        # Pods of several sizes are issued one size after another, so such a step is whole only seconds later.
        whole = not self.nodes or len({demand.largest_pod for demand in self.demands.values()}) == 1
        for cohort, decision in zip(cohorts, decisions, strict=True):
            if decision.moves:
                self._carry_out(cohort, decision, violations if whole else budget_violations)
        if self.nodes:
            self.nodes.schedule(self._pods())
        verdicts = {decision.verdict for decision in decisions}
        if Verdict.SHORT in verdicts and self.shortages and not short and Verdict.MOVE not in verdicts:
            self.shortages = ()
            return self.step()
        return verdicts

    def _carry_out(self, cohort, decision, check):
        before, after = self.census(cohort.slice), decision.after
        settings, extra = {}, {}
        for slice_role, was, now in zip(cohort.slice_roles, decision.state.roles, after.roles, strict=True):
            settings.update(settings_for(slice_role, was, now) if was.name in decision.moves else {})
            extra[slice_role.name] = now.extra
        # Like the driver, let nothing grow in a step in which only old LWS shrink.
        draining = {
            n: s for n, s in settings.items() if n not in extra and s.replicas < len(self.world[n].groups)
        }
        in_place = any(
            r.released(decision.moves[r.name].remove)
            for r in decision.state.roles
            if r.name in decision.moves
        )
        for name, setting in (settings if in_place else draining or settings).items():
            self.world[name].set(setting.replicas, setting.partition, setting.recreate)
            self.world[name].extra = extra.get(name, False)
        for name in decision.moves.keys() & self.world.keys():
            assert self.world[name].slice >= self.dset.slices
            self.world[name].set(len(self.world[name].groups) - decision.moves[name].remove)
            for lws in self.world.values():
                lws.initial = 0 if lws.slice == self.world[name].slice else lws.initial
        found = check(before, self.census(cohort.slice))
        assert not undeclared(found, decision.waivers), (cohort.state, decision)
        assert all(amount == 1 for (rule, _), amount in found.items() if rule == "surge"), (
            cohort.state,
            decision,
        )
        self.waivers += decision.waivers

    def settle(self):
        """Steps until the planner waits."""
        for _ in range(1000):
            if isinstance(verdicts := self.step(), Pause) or Verdict.MOVE not in verdicts:
                return verdicts
        raise AssertionError(f"the planner never stops moving: {self.world}")

    def start_up(self):
        """Every group that has nodes gets Ready. Returns whether there was one."""
        starting = [group for group in self.groups() if group.placed and not group.ready and not group.dead]
        for group in starting:
            group.ready = True
        self.startups += bool(starting)
        return bool(starting)

    def run(self, startups=1000):
        """All groups take the same time to start. Returns the last verdicts."""
        for _ in range(startups):
            verdicts = self.settle()
            if not self.start_up() and not isinstance(verdicts, Pause):
                break
        return verdicts

    def fork(self):
        """A rollout that goes on from this one's state without changing it."""
        other = copy(self)
        other.world = {name: copy(lws) for name, lws in self.world.items()}
        for lws in other.world.values():
            lws.groups = [Group(**{**vars(group), "nodes": list(group.nodes)}) for group in lws.groups]
        other.sizes, other.served, other.waivers = dict(self.sizes), set(self.served), []
        return other

    def assert_finished(self):
        for index in range(self.dset.slices):
            census = self.census(index)
            counts = {key: (census.count(*key), census.ready(*key)) for key in census.groups}
            assert counts == {(self.rules.new, name): (n, n) for name, n in self.rules.target.items()}, (
                self.world
            )
