"""Connects the planner to the model world, as the driver connects it to a cluster."""

from fractions import Fraction

from kubectl_lws.rollout.cohorts import cohorts_of, settings_for
from kubectl_lws.rollout.fleet import Fleet, Member
from kubectl_lws.rollout.planner import decide
from kubectl_lws.rollout.state import Run, merged
from tests.rollout.world import Census, Group, Lws, Rules
from tests.support import make_set, parsed, role, rolling


def shaped(shape, image, hashed=False, **options):
    """`shape` maps a role to its replicas, maxSurge and maxUnavailable."""
    identity = {"groupIdentity": "Hash"} if hashed else {}
    roles = (
        role(name, n, image, spec={**rolling(maxSurge=s, maxUnavailable=u), **identity})
        for name, (n, s, u) in shape.items()
    )
    return parsed(make_set(*roles, **options))


class Rollout:
    def __init__(self, dset):
        self.world = {
            dset.lws_name(0, r): Lws(
                r.name, r.revision, r.hashed, None, [Group(r.revision, True) for _ in range(r.replicas)]
            )
            for r in dset.roles
        }
        self.sizes = {dset.revision: {r.name: r.replicas for r in dset.roles}}

    def begin(self, dset):
        self.dset = dset
        self.sizes.pop(dset.revision, None)
        target = self.sizes[dset.revision] = {r.name: r.replicas for r in dset.roles}
        for r in dset.roles:
            lws = self.world.setdefault(dset.lws_name(0, r), Lws(r.name, r.revision, r.hashed, r.replicas))
            lws.revision = r.revision
            lws.initial = r.replicas if dset.strategy == "side-by-side" else lws.initial
        for lws in self.world.values():
            lws.initial = len(lws.groups) if lws.initial is None else lws.initial
        surge, unavailable = ({r.name: r.budget(r.replicas)[index] for r in dset.roles} for index in (0, 1))
        skew, window = dset.options.max_skew, dset.options.sliding_window
        self.rules = Rules(
            dset.revision,
            target,
            surge,
            unavailable,
            self.sizes,
            Fraction(skew.value if skew else 0, 100),
            window and window.value,
        )

    def census(self):
        return Census(self.world, self.rules)

    def groups(self):
        return [group for lws in self.world.values() for group in lws.groups]

    def step(self, share=None):
        members = [
            Member(
                name,
                0,
                lws.role,
                lws.revision,
                {},
                merged(Run(g.revision, g.ready, 1) for g in lws.removal_order()),
                lws.initial,
            )
            for name, lws in self.world.items()
        ]
        (cohort,) = cohorts_of(self.dset, Fleet(members, self.sizes, {}))
        decision = decide(cohort.state, share)
        for lane, state, move in zip(cohort.lanes, cohort.state.roles, decision.moves, strict=False):
            for name, setting in settings_for(lane, state, move).items():
                self.world[name].set(*setting, self.dset.revision)
        return decision
