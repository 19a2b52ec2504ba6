"""The report that every writer prints."""

from typing import NamedTuple

from kubectl_lws.objects import Obj
from kubectl_lws.rollout.forecast.costs import Spare
from kubectl_lws.rollout.rules.relief import Waiver

GATES = ("rollout", "downtime", "delete", "forbidden")


class Change(NamedTuple):
    old: Obj | None
    new: Obj | None

    @property
    def action(self) -> str:
        return "create" if self.old is None else "delete" if self.new is None else "update"

    @property
    def obj(self) -> Obj:
        return self.new or self.old or {}


class SetReport(NamedTuple):
    name: str
    namespace: str
    # none, config, scale, rollout, create, delete or forbidden.
    impact: str
    summary: str
    changes: list[Change]
    warnings: tuple[str, ...] = ()
    groups_replaced: int = 0
    startups: int = 0
    downtime: bool = False
    spare: Spare | None = None
    waivers: tuple[Waiver, ...] = ()
    # The file or kustomize directory, where one report covers several.
    source: str = ""


class Report(NamedTuple):
    sets: list[SetReport]
    # Changes to objects that belong to no set.
    others: list[Change]

    @property
    def changed_sets(self) -> list[SetReport]:
        return [entry for entry in self.sets if entry.impact != "none"]

    @property
    def differs(self) -> bool:
        return bool(self.changed_sets or self.others)

    def gates(self) -> set[str]:
        """Which values of `--fail-on` this report matches."""
        matched = {entry.impact for entry in self.sets} | {
            "downtime" for entry in self.sets if entry.downtime
        }
        if any(entry.groups_replaced for entry in self.sets):
            matched.add("rollout")
        return matched.intersection(GATES)
