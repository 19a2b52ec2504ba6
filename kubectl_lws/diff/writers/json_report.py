"""A report as JSON, with an RFC 6902 patch for each object."""

from kubectl_lws import keys
from kubectl_lws.diff.fields import same
from kubectl_lws.diff.report import Change, Report
from kubectl_lws.diff.writers.secrets import hide_secrets
from kubectl_lws.manifests.yaml.writer import to_json
from kubectl_lws.objects import Obj, name_of, namespace_of, path_text
from kubectl_lws.rollout.forecast.gates import gates_json
from kubectl_lws.rollout.forecast.writers import load_json, spare_json, waivers_json


def report_json(report: Report) -> Obj:
    sets = [
        {
            "kind": entry.kind,
            "name": entry.name,
            "namespace": entry.namespace,
            "source": entry.source,
            "impact": entry.impact,
            "summary": entry.summary,
            "groupsReplaced": entry.replaced.groups,
            "startups": entry.startups,
            "downtime": entry.downtime,
            "cutsRequests": entry.cuts_requests,
            "growth": entry.growth and entry.growth._asdict(),
            "peakLoad": load_json(entry.peak_load),
            "spareGpus": spare_json(entry.spare),
            "waivers": waivers_json(entry.waivers),
            "gates": gates_json(entry.gates),
            "settings": [path_text(change.path) for change in entry.settings],
            "warnings": list(entry.warnings),
        }
        for entry in report.sets
    ]
    changes = [
        _change_json(
            change._replace(source=entry.source), entry.name if entry.kind == keys.SET_KIND else None
        )
        for entry in report.sets
        for change in entry.changes
    ]
    changes += [_change_json(change, None) for change in report.others]
    return {
        "sets": sets,
        "changes": changes,
        "notes": list(report.notes),
        "unread": list(report.unread),
        "advice": [each.json() for each in report.advice],
    }


def _change_json(change: Change, set_name: str | None) -> Obj:
    shown = hide_secrets(change)
    return {
        "action": change.action,
        "apiVersion": change.obj["apiVersion"],
        "kind": change.obj["kind"],
        "name": name_of(change.obj),
        "namespace": namespace_of(change.obj),
        "set": set_name,
        "source": change.source,
        "patch": _patch(shown.old or {}, shown.new or {}),
    }


def _patch(old: Obj, new: Obj) -> list[Obj]:
    import jsonpatch

    # The library can miss true against 1 inside a list, or misplace a move, so check its answer.
    try:
        patch: list[Obj] = jsonpatch.make_patch(old, new).patch
        if same(jsonpatch.apply_patch(old, to_json(patch)), new):
            return patch
    except (jsonpatch.JsonPatchException, jsonpatch.JsonPointerException, TypeError, LookupError):
        pass
    return [{"op": "replace", "path": "", "value": new}]
