"""The revisions that were applied, and the way back to one of them."""

from kubectl_lws.cluster.clock import timestamp
from kubectl_lws.cluster.kube.resources import Key
from kubectl_lws.cluster.state.codec import encode_entry
from kubectl_lws.cluster.state.record import HistoryEntry, Record
from kubectl_lws.errors import bad_input
from kubectl_lws.manifests.document import Document
from kubectl_lws.manifests.findings import Findings
from kubectl_lws.model.types import pod_templates
from kubectl_lws.objects import Obj, annotations_of, without
from kubectl_lws.render.core import Rendering, render
from kubectl_lws.text import command


def describe_entry(record: Record, entry: HistoryEntry) -> Obj:
    """As `rollout history -o json` shows it."""
    running = record.check_results if entry is record.history[-1] else ()
    checks = {each.check: each for each in running or entry.checks}
    return {
        **without(encode_entry(entry), "manifests", "completedAs", "tallies"),
        "completed": bool(entry.completed_as),
        "stable": entry is record.stable,
        "cause": entry.cause,
        "images": _images(entry),
        "ended": entry.ended,
        "firstLive": entry.live_since,
        "changeCause": annotations_of(entry.set_manifest).get("kubernetes.io/change-cause", ""),
        "checks": [
            {"name": name, "step": c.stop, "result": c.grade, "detail": c.detail, "time": timestamp(c.at)}
            for name, c in checks.items()
        ],
    }


def _images(entry: HistoryEntry) -> list[str]:
    roles = entry.set_manifest["spec"]["roles"]
    templates = (template for role in roles for template in pod_templates(role["spec"]).values())
    return list(
        dict.fromkeys(c.get("image") or "" for template in templates for c in template["spec"]["containers"])
    )


def find_entry(record: Record, key: Key, wanted: str, otherwise: str = "") -> HistoryEntry:
    """`wanted` is a number or a hash. `otherwise` ends the advice if there is no such entry."""
    if found := [entry for entry in record.history if wanted in (str(entry.number), entry.revision)]:
        return found[-1]
    fix = f"see {command('rollout history', key)}{otherwise}"
    raise bad_input(key.name, f"its history has no revision {wanted}", fix)


def entry_to_undo(record: Record, key: Key, wanted: str | None) -> HistoryEntry:
    """Without `wanted`, the answer is always a revision that has completed."""
    current = record.history[-1]
    if wanted is not None:
        return find_entry(record, key, wanted, ", or apply the old manifest")
    # The stable revision, unless the set is on it. A return to it that was cut short does not count as that.
    found = [entry for entry in record.completed if entry.completed_as != current.number]
    if found:
        return found[-1]
    fix = f"see {command('rollout history', key)} and name one with --to-revision, or apply the old manifest"
    raise bad_input(key.name, "its history has no earlier revision that completed", fix)


def rendering_of(namespace: str, entry: HistoryEntry, objects: list[Obj]) -> Rendering:
    """`objects` are the manifests of `entry`, perhaps changed."""
    documents = [Document(data=obj, source=f"<history entry {entry.number}>") for obj in objects]
    return render(documents, Findings(), {}, namespace, driven=True)
