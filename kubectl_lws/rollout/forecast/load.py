"""The load on the busiest group in a rollout, as a multiple of the usual.

llm-d's router gives each revision the share of requests that it has of the largest role's Ready groups. With
10 prefill and 2 decode groups held at 9 + 1 old and 1 + 1 new, the old decode group gets 90% and not 50%.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from itertools import pairwise
from typing import NamedTuple

from kubectl_lws import keys
from kubectl_lws.manifests.findings import Advice, Findings
from kubectl_lws.model.advice.names import UNEVEN_LOAD
from kubectl_lws.model.types import DisaggregatedSet
from kubectl_lws.model.validation.pins import pin_spot
from kubectl_lws.model.values import Amount
from kubectl_lws.rollout.forecast.simulation import Round
from kubectl_lws.rollout.groups.role_state import RoleState
from kubectl_lws.rollout.groups.state import once_ready

# A hold gets advice if its load is this many times what the budgets allow.
_WELL_ABOVE = 1.25


class Load(NamedTuple):
    multiple: float
    role: str

    def __str__(self) -> str:
        return f"{self.multiple:g} times the usual on a {self.role} group"


class LoadModel:
    """`copies` says how many slices each state of a round stands for."""

    def __init__(self, dset: DisaggregatedSet, rounds: list[Round], copies: list[int]) -> None:
        self._dset, self._rounds, self._copies = dset, rounds, copies
        self._usual: Counter[str] = Counter()
        for role, slices in self._roles(rounds[0]):
            self._usual[role.parent] += role.baseline * slices
        # A role that comes or goes with the release has no usual load.
        self._cohorts = [
            list(dict.fromkeys(role.parent for role in cohort if self._usual[role.parent]))
            for cohort in dset.cohorts()
        ]

    def peak(self) -> Load | None:
        """None if nothing rolls."""
        moments = (moment for each in self._rounds[1:] for moment in (each, _settled(each)))
        return _highest(map(self._load, moments))

    def advice(self) -> list[Advice]:
        """On the worst pause, and on the pin."""
        dset, rounds, findings = self._dset, self._rounds, Findings()
        if UNEVEN_LOAD in dset.options.ignore_advice or not self._usual.total():
            return []
        spot = findings.at(dset.document)
        paused = [before for before, after in pairwise(rounds) if after.pauses]
        holds = [("a pause", spot.at("metadata", "annotations", f"{keys.PREFIX}steps"), paused)]
        if dset.has_pin:
            holds.append(("the pin", pin_spot(dset, spot), rounds[1:][-1:]))
        down = sum(min(role.unavailable, role.baseline) * slices for role, slices in self._roles(rounds[0]))
        implied = self._usual.total() / max(1, self._usual.total() - down)
        for what, where, held in holds:
            loads = [(load, each) for each in map(_settled, held) if (load := self._load(each))]
            load, worst = max(loads, key=lambda pair: pair[0], default=(None, rounds[0]))
            if load and load.multiple > implied * _WELL_ABOVE:
                cause = f"at {what}, the router puts {load}, where the budgets imply {implied:.2g}"
                by_partition = what == "the pin" and not dset.canary
                where.advise(UNEVEN_LOAD, cause, self._better(worst, load, implied, by_partition))
        return findings.advice()

    def _better(self, held: Round, load: Load, implied: float, by_partition: bool) -> str:
        """Names the nearest share at which the load is within the budgets, or else lowest."""
        roles = [(role, slices) for role, slices in self._roles(held) if role.parent in self._cohorts[0]]
        options = {}
        for percent in range(1, 100):
            # Steps round the new groups up, and a partition the old ones.
            named: Counter[str] = Counter()
            rest: Counter[str] = Counter()
            for role, slices in roles:
                groups = Amount(percent, percent=True).up(role.target)
                named[role.parent] += groups * slices
                rest[role.parent] += (role.target - groups) * slices
            if all(rest.values()) and (even := self._split([named, rest], self._cohorts[0])):
                moved = abs(named.total() - sum((r.old if by_partition else r.new) * n for r, n in roles))
                options[max(even.multiple, implied), moved, -percent] = percent, even.multiple
        percent, multiple = options[min(options)] if options else (0, load.multiple)
        if multiple >= load.multiple:
            return f"no share is better, so give {load.role} more groups"
        share = f"a partition of {percent}%" if by_partition else f"{percent}%"
        return f"at {share} it would be {multiple:g}"

    def _roles(self, now: Round) -> list[tuple[RoleState, int]]:
        return [(role, n) for state, n in zip(now.states, self._copies, strict=True) for role in state.roles]

    def _load(self, now: Round) -> Load | None:
        ready: defaultdict[str, Counter[str]] = defaultdict(Counter)
        for role, slices in self._roles(now):
            for run in role.runs:
                if run.ready:
                    ready[run.revision][role.parent] += run.groups * slices
        return _highest(self._split(ready.values(), roles) for roles in self._cohorts if roles)

    def _split(self, revisions: Iterable[Mapping[str, int]], roles: list[str]) -> Load | None:
        """`revisions` each count their Ready groups by role. One that lacks a role gets no requests."""
        whole = [ready for ready in revisions if all(ready[role] for role in roles)]
        totals = {role: sum(ready[role] for ready in whole) for role in roles}
        largest = max(totals, key=totals.__getitem__)
        return _highest(
            Load(round(ready[largest] / totals[largest] * self._usual[role] / ready[role], 2), role)
            for ready in whole
            for role in roles
        )


def _settled(now: Round) -> Round:
    return now._replace(states=tuple(once_ready(state) if state.starting else state for state in now.states))


def _highest(loads: Iterable[Load | None]) -> Load | None:
    return max(filter(None, loads), default=None)
