"""The report that every writer prints."""

from itertools import count
from typing import NamedTuple

from kubectl_lws import keys
from kubectl_lws.diff.fields import FieldChange, same
from kubectl_lws.manifests.findings import Advice
from kubectl_lws.objects import Obj, identity, name_of
from kubectl_lws.rollout.forecast.costs import Spare
from kubectl_lws.rollout.forecast.footprint import Footprint
from kubectl_lws.rollout.forecast.gates import Gates
from kubectl_lws.rollout.forecast.load import Load
from kubectl_lws.rollout.rules.relaxations import Waiver

FAIL_ON = ("rollout", "downtime", "delete", "forbidden", "requests", "unknown")


class Change(NamedTuple):
    old: Obj | None
    new: Obj | None
    # For an object of no set, where one report covers several sources.
    source: str = ""

    @property
    def differs(self) -> bool:
        return not same(self.old, self.new)

    @property
    def action(self) -> str:
        return "create" if self.old is None else "delete" if self.new is None else "update"

    @property
    def obj(self) -> Obj:
        return self.new or self.old or {}


class Growth(NamedTuple):
    """A fleet's accelerators by resource name, where a change needs more of any than it had."""

    before: dict[str, int]
    after: dict[str, int]


class SetReport(NamedTuple):
    """The verdict on one set, or on a workload that is no part of one, such as a plain LWS."""

    name: str
    namespace: str
    changes: list[Change]
    # none, config, scale, rollout, create, delete or forbidden.
    impact: str = "none"
    summary: str = "no change"
    warnings: tuple[str, ...] = ()
    replaced: Footprint = Footprint(groups=0, pods=0, accelerators={})
    startups: int = 0
    downtime: bool = False
    spare: Spare | None = None
    waivers: tuple[Waiver, ...] = ()
    # The file, kustomize directory or Helm release, where one report covers several.
    source: str = ""
    kind: str = keys.SET_KIND
    # The roles of which groups are replaced.
    restarted: frozenset[str] = frozenset()
    # Where the rollout waits, and for how long.
    gates: Gates = Gates()
    settings: tuple[FieldChange, ...] = ()
    # Whether groups are stopped whose pods do not finish their requests.
    cuts_requests: bool = False
    growth: Growth | None = None
    peak_load: Load | None = None
    # On the rollout itself. That on the input is in `Report`.
    advice: tuple[Advice, ...] = ()
    # The spec of each LWS and its groups, once the change is complete.
    wanted: tuple[tuple[Obj, int], ...] = ()


class Report(NamedTuple):
    sets: list[SetReport]
    # Changes to objects that belong to no set.
    others: list[Change]
    # The warnings about the new input, and what of it was not read.
    notes: tuple[str, ...] = ()
    # The places of those notes that are about a change which was not read.
    unread: tuple[str, ...] = ()
    input_advice: tuple[Advice, ...] = ()

    @property
    def advice(self) -> list[Advice]:
        return list(dict.fromkeys([*self.input_advice, *(each for e in self.sets for each in e.advice)]))

    @property
    def changed_sets(self) -> list[SetReport]:
        return [entry for entry in self.sets if entry.impact != "none"]

    @property
    def differs(self) -> bool:
        return bool(self.changed_sets or self.others)

    def matches(self) -> set[str]:
        """Which values of `--fail-on` this report matches."""
        matched = {entry.impact for entry in self.sets}
        if any(entry.downtime for entry in self.sets):
            matched.add("downtime")
        if any(entry.replaced.groups for entry in self.sets):
            matched.add("rollout")
        if any(entry.cuts_requests for entry in self.sets):
            matched.add("requests")
        if self.unread:
            matched.add("unknown")
        return matched.intersection(FAIL_ON)


def object_changes(old: list[Obj], new: list[Obj], namespace: str = "") -> list[Change]:
    """The objects that are created, deleted or updated."""

    def by_identity(objects: list[Obj]) -> dict[tuple[object, ...], Obj]:
        # Objects with only a generateName are told apart by their order.
        unnamed = count()
        return {(*identity(obj, namespace), name_of(obj) or next(unnamed)): obj for obj in objects}

    before, after = by_identity(old), by_identity(new)
    pairs = (Change(old=before.get(key), new=after.get(key)) for key in {**after, **before})
    return [change for change in pairs if change.differs]
