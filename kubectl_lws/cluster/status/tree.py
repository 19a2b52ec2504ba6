"""One set as a tree: slices, roles, revisions, groups."""

from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

from kubectl_lws.cluster.clock import seconds_of
from kubectl_lws.cluster.observe.lws import LiveLws
from kubectl_lws.cluster.observe.pods import Group, Pod
from kubectl_lws.cluster.status.lines import Line, Tone
from kubectl_lws.cluster.status.pace import Pace
from kubectl_lws.cluster.status.summary import BAD_REASONS, StatusReason, Summary
from kubectl_lws.cluster.status.upstream import has_outage
from kubectl_lws.text import count, table

_MOST_GROUPS = _MOST_NODES = 8
_NONE = "<none>"
_STATES = {StatusReason.AVAILABLE: "Available", StatusReason.DEGRADED: "Degraded"}


class _TreeNode(NamedTuple):
    text: str
    tone: Tone = Tone.PLAIN
    children: Sequence["_TreeNode"] = ()


def tree(summary: Summary, message: str, pace: Pace | None = None, *, wide: bool = False) -> list[Line]:
    snapshot, reason = summary.snapshot, summary.verdict.reason
    order = {name: index for index, name in enumerate(summary.desired.roles)}
    lives = sorted(
        snapshot.lws.values(),
        key=lambda live: (live.slice, order.get(live.role, len(order)), live.role),
    )
    slices = []
    for index, in_slice in groupby(lives, key=lambda live: live.slice):
        by_role = groupby(in_slice, key=lambda live: live.role)
        roles = [_role(summary, name, list(own), wide) for name, own in by_role]
        slices.append(_TreeNode(text=f"slice {index}", children=roles))
    marks = _marks(summary)
    state = ", ".join((_STATES.get(reason, f"Progressing ({reason})"), *marks))
    tone = Tone.BAD if marks or reason in BAD_REASONS else Tone.GOOD if summary.available else Tone.WAITING
    failing = any(pod.failing for pod in snapshot.lws_pods)
    return [
        Line(text=f"{snapshot.namespace}/{snapshot.name}: {state}", tone=tone),
        Line(text=message, tone=Tone.BAD if failing else Tone.PLAIN),
        *([Line(pace.words(snapshot.at), Tone.BAD if pace.deadline else Tone.PLAIN)] if pace else []),
        *_draw(slices, ""),
    ]


def _marks(summary: Summary) -> list[str]:
    """What the reason of the conditions does not tell."""
    marks = {"Outage": has_outage(summary), "Rejected": summary.record.rejection, "Drifted": summary.drift}
    return [name for name, holds in marks.items() if holds]


def _role(summary: Summary, name: str, lives: list[LiveLws], wide: bool) -> _TreeNode:
    desired = summary.desired.roles.get(name)
    current = desired.revision if desired else None
    by_revision: dict[str, list[Group]] = {}
    for live in lives:
        for group in sorted(live.groups.values(), key=lambda group: (len(group.key), group.key)):
            by_revision.setdefault(live.revision_of(_first_pod(group)), []).append(group)
    revisions = [
        _revision(
            revision,
            by_revision[revision],
            current=revision == current,
            now=summary.snapshot.at if wide else 0,
        )
        for revision in sorted(by_revision, key=lambda revision: revision != current)
    ]
    wants = f"wants {desired.replicas}" if desired else "removed"
    held = "".join(f", partition {live.partition}" for live in lives if live.partition)
    return _TreeNode(text=f"{name}: {wants}{held}", children=revisions)


def _revision(revision: str, groups: list[Group], *, current: bool, now: float) -> _TreeNode:
    """With `now`, every group gets a line with its details."""
    ready = [_first_pod(group).name for group in groups if group.ready]
    nodes = [_unready_group(group) for group in groups if not group.ready]
    if len(nodes) > _MOST_GROUPS:
        nodes[_MOST_GROUPS:] = [_TreeNode(text=f"{len(nodes) - _MOST_GROUPS} more that are not Ready")]
    if len(ready) > _MOST_GROUPS // 2:
        nodes.append(_TreeNode(text=f"{ready[0]} to {ready[-1]}: {len(ready)} Ready"))
    else:
        nodes += [_TreeNode(text=f"{name}: Ready", tone=Tone.GOOD) for name in ready]
    if now:
        nodes = [_wide_group(group, now) for group in groups]
    age = "current" if current else "old"
    text = f"revision {revision} ({age}): {len(ready)} of {count(len(groups), 'group')} Ready"
    return _TreeNode(text=text, children=nodes)


def _wide_group(group: Group, now: float) -> _TreeNode:
    first = _first_pod(group)
    node = _TreeNode(text=f"{first.name}: Ready", tone=Tone.GOOD) if group.ready else _unready_group(group)
    nodes, images = _nodes_and_images(group.pods)
    return node._replace(text=f"{node.text}; on {nodes}; {images}; {_age(first.placement.created, now)} old")


def _nodes_and_images(pods: list[Pod]) -> tuple[str, str]:
    nodes = sorted({pod.placement.node for pod in pods if pod.placement.node})
    more = [f"+{len(nodes) - _MOST_NODES}"] if len(nodes) > _MOST_NODES else []
    images = sorted({image for pod in pods for image in pod.images.split(",")})
    return ",".join([*nodes[:_MOST_NODES], *more]) or _NONE, ",".join(images) or _NONE


def _age(created: str, now: float) -> str:
    seconds = max(0, int(now - seconds_of(created)))
    units = (("d", 86400), ("h", 3600), ("m", 60))
    return next((f"{seconds // size}{unit}" for unit, size in units if seconds >= 2 * size), f"{seconds}s")


def _unready_group(group: Group) -> _TreeNode:
    name, pod = _first_pod(group).name, group.waiting_for
    if group.leader is None:
        return _TreeNode(text=f"{name}: terminating")
    if pod is None:
        return _TreeNode(text=f"{name}: waiting for its workers")
    state = pod.state if pod.name == name else f"{pod.name} {pod.state}"
    return _TreeNode(text=f"{name}: {state}", tone=Tone.BAD if pod.failing else Tone.PLAIN)


def _first_pod(group: Group) -> Pod:
    """The pod that a group is named after: its leader, if it has one."""
    return min(group.pods, key=lambda pod: not pod.is_leader)


def _draw(nodes: Sequence[_TreeNode], margin: str) -> list[Line]:
    lines = []
    for number, node in enumerate(nodes, 1):
        last = number == len(nodes)
        lines.append(Line(text=f"{margin}{'└─' if last else '├─'} {node.text}", tone=node.tone))
        lines += _draw(node.children, margin + ("   " if last else "│  "))
    return lines


_COLUMNS = ("NAME", "ROLES", "READY", "UPDATED", "REVISION", "STATUS", "RUN BY")


def listing(summaries: list[Summary], *, with_namespace: bool, wide: bool) -> list[Line]:
    columns = ["NAMESPACE", *_COLUMNS] if with_namespace else list(_COLUMNS)
    columns += ["AGE", "IMAGES", "NODES"] if wide else []
    rows = [[cells[column] for column in columns] for cells in map(_cells, summaries)]
    tones = [Tone.BAD if s.verdict.reason in BAD_REASONS or _marks(s) else Tone.PLAIN for s in summaries]
    lines = zip(table([columns, *rows]), [Tone.PLAIN, *tones], strict=True)
    return [Line(text=text, tone=tone) for text, tone in lines]


def _cells(summary: Summary) -> dict[str, str]:
    desired = sum(role.desired for role in summary.roles)
    snapshot = summary.snapshot
    nodes, images = _nodes_and_images(snapshot.lws_pods)
    created = [obj["metadata"]["creationTimestamp"] for obj in (snapshot.state, snapshot.upstream) if obj]
    return {
        "AGE": _age(min([*created, *(live.created for live in snapshot.lws.values())]), snapshot.at),
        "IMAGES": images,
        "NODES": nodes,
        "NAMESPACE": summary.snapshot.namespace,
        "NAME": summary.snapshot.name,
        "ROLES": ",".join(summary.desired.roles),
        "READY": f"{sum(role.ready for role in summary.roles)}/{desired}",
        "UPDATED": f"{sum(role.updated for role in summary.roles)}/{desired}",
        "REVISION": ",".join(dict.fromkeys(role.revision for role in summary.desired.roles.values())),
        "STATUS": ",".join(("Available" if summary.available else summary.verdict.reason, *_marks(summary))),
        "RUN BY": "upstream controller" if summary.snapshot.upstream else "kubectl-lws",
    }
