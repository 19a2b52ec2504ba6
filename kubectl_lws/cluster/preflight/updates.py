"""Holds the update of each live LWS to the rules by which `diff` judges it offline."""

from typing import NamedTuple

from kubectl_lws.cluster.observe import drift
from kubectl_lws.cluster.observe.snapshot import Snapshot
from kubectl_lws.diff.report import Change
from kubectl_lws.errors import Fault
from kubectl_lws.model.revision.updates import update_refusals, update_warnings
from kubectl_lws.objects import Obj, bare, dig, put


class UpdateCheck(NamedTuple):
    refusals: list[Fault]
    warnings: list[str]


def check_updates(snapshot: Snapshot, expected: dict[str, Obj]) -> UpdateCheck:
    """`expected` has, by name, what each LWS is to become."""
    refusals, warnings = [], []
    for name, wanted in expected.items():
        live = snapshot.lws[name].obj
        change = lws_change(live, wanted)
        if change.old and change.new:
            running = any(slot.ready for slot in snapshot.lws[name].slots)
            refusals += update_refusals(change.old, change.new, running=running)
            warnings += update_warnings(change.old, change.new) if running else []
    return UpdateCheck(refusals=list(dict.fromkeys(refusals)), warnings=list(dict.fromkeys(warnings)))


def lws_change(live: Obj, wanted: Obj) -> Change:
    old = {**bare(live), "spec": drift.comparable_spec(live["spec"], wanted["spec"])}
    new = {**old, "spec": drift.comparable_spec(wanted["spec"], wanted["spec"])}
    for field in ("labels", "annotations"):
        if changes := drift.metadata_changes(live, wanted, field):
            merged = {**(dig(live, "metadata", field) or {}), **changes}
            new = put(
                new, ("metadata", field), {key: value for key, value in merged.items() if value is not None}
            )
    return Change(old=old, new=new)
