"""The update of a live LWS, in the form that `diff` compares and prints."""

from kubectl_lws.cluster.observe import drift
from kubectl_lws.diff.report import Change
from kubectl_lws.objects import Obj, bare, dig, put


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
