"""One set as a tree: slices, roles, revisions, groups."""

from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

from kubectl_lws.cluster.observe.lws import LiveLws
from kubectl_lws.cluster.observe.pods import Group, Pod
from kubectl_lws.cluster.status.lines import Line, Tone
from kubectl_lws.cluster.status.pace import Pace
from kubectl_lws.cluster.status.summary import BAD_REASONS, StatusReason, Summary
from kubectl_lws.text import count, table

_MOST_GROUPS = 8
_STATES = {StatusReason.AVAILABLE: "Available", StatusReason.DEGRADED: "Degraded"}


class _TreeNode(NamedTuple):
    text: str
    tone: Tone = Tone.PLAIN
    children: Sequence["_TreeNode"] = ()


def tree(summary: Summary, message: str, pace: Pace | None = None) -> list[Line]:
    snapshot, reason = summary.snapshot, summary.verdict.reason
    order = {name: index for index, name in enumerate(summary.desired.roles)}
    lives = sorted(
        snapshot.lws.values(),
        key=lambda live: (live.slice, order.get(live.role, len(order)), live.role),
    )
    slices = []
    for index, in_slice in groupby(lives, key=lambda live: live.slice):
        by_role = groupby(in_slice, key=lambda live: live.role)
        roles = [_role(summary, name, list(own)) for name, own in by_role]
        slices.append(_TreeNode(text=f"slice {index}", children=roles))
    state = _STATES.get(reason, f"Progressing ({reason})")
    tone = Tone.GOOD if summary.available else Tone.BAD if reason in BAD_REASONS else Tone.WAITING
    failing = any(pod.failing for pod in snapshot.lws_pods)
    return [
        Line(text=f"{snapshot.namespace}/{snapshot.name}: {state}", tone=tone),
        Line(text=message, tone=Tone.BAD if failing else Tone.PLAIN),
        *([Line(pace.words(snapshot.at), Tone.BAD if pace.deadline else Tone.PLAIN)] if pace else []),
        *_draw(slices, ""),
    ]


def _role(summary: Summary, name: str, lives: list[LiveLws]) -> _TreeNode:
    desired = summary.desired.roles.get(name)
    current = desired.revision if desired else None
    by_revision: dict[str, list[Group]] = {}
    for live in lives:
        for group in sorted(live.groups.values(), key=lambda group: (len(group.key), group.key)):
            by_revision.setdefault(live.revision_of(_first_pod(group)), []).append(group)
    revisions = [
        _revision(revision, by_revision[revision], current=revision == current)
        for revision in sorted(by_revision, key=lambda revision: revision != current)
    ]
    wants = f"wants {desired.replicas}" if desired else "removed"
    held = "".join(f", partition {live.partition}" for live in lives if live.partition)
    return _TreeNode(text=f"{name}: {wants}{held}", children=revisions)


def _revision(revision: str, groups: list[Group], *, current: bool) -> _TreeNode:
    ready = [_first_pod(group).name for group in groups if group.ready]
    nodes = [_unready_group(group) for group in groups if not group.ready]
    if len(nodes) > _MOST_GROUPS:
        nodes[_MOST_GROUPS:] = [_TreeNode(text=f"{len(nodes) - _MOST_GROUPS} more that are not Ready")]
    if len(ready) > _MOST_GROUPS // 2:
        nodes.append(_TreeNode(text=f"{ready[0]} to {ready[-1]}: {len(ready)} Ready"))
    else:
        nodes += [_TreeNode(text=f"{name}: Ready", tone=Tone.GOOD) for name in ready]
    age = "current" if current else "old"
    text = f"revision {revision} ({age}): {len(ready)} of {count(len(groups), 'group')} Ready"
    return _TreeNode(text=text, children=nodes)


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


def listing(summaries: list[Summary], *, with_namespace: bool) -> list[Line]:
    columns = ["NAMESPACE", *_COLUMNS] if with_namespace else list(_COLUMNS)
    rows = [[cells[column] for column in columns] for cells in map(_cells, summaries)]
    tones = [Tone.BAD if s.verdict.reason in BAD_REASONS else Tone.PLAIN for s in summaries]
    lines = zip(table([columns, *rows]), [Tone.PLAIN, *tones], strict=True)
    return [Line(text=text, tone=tone) for text, tone in lines]


def _cells(summary: Summary) -> dict[str, str]:
    desired = sum(role.desired for role in summary.roles)
    return {
        "NAMESPACE": summary.snapshot.namespace,
        "NAME": summary.snapshot.name,
        "ROLES": ",".join(summary.desired.roles),
        "READY": f"{sum(role.ready for role in summary.roles)}/{desired}",
        "UPDATED": f"{sum(role.updated for role in summary.roles)}/{desired}",
        "REVISION": ",".join(dict.fromkeys(role.revision for role in summary.desired.roles.values())),
        "STATUS": "Available" if summary.available else summary.verdict.reason,
        "RUN BY": "upstream controller" if summary.snapshot.upstream else "kubectl-lws",
    }
