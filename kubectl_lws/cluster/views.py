"""A set's status as a tree, and many sets as a table."""

from itertools import groupby

from kubectl_lws.cluster.live import LiveLws
from kubectl_lws.cluster.status import Summary
from kubectl_lws.text import count, table

_MOST_GROUPS = 8

# A line, and the lines below it.
Node = tuple[str, list["Node"]]


def counts(summary: Summary) -> str:
    return ", ".join(f"{r.name} {r.updated}/{r.desired} updated {r.ready} Ready" for r in summary.roles)


def tree(summary: Summary, message: str) -> list[str]:
    snapshot = summary.snapshot
    order = {name: index for index, name in enumerate(summary.intent.roles)}
    lives = sorted(
        snapshot.lws.values(),
        key=lambda v: (v.member.slice, order.get(v.member.role, len(order)), v.member.role),
    )
    slices: list[Node] = []
    for index, in_slice in groupby(lives, key=lambda live: live.member.slice):
        roles = [
            _role(summary, name, list(own))
            for name, own in groupby(in_slice, key=lambda live: live.member.role)
        ]
        slices.append((f"slice {index}", roles))
    state = "Available" if summary.available else f"Progressing ({summary.reason})"
    return [f"{snapshot.namespace}/{snapshot.name}: {state}", message, *_draw(slices, "")]


def _role(summary: Summary, name: str, lives: list[LiveLws]) -> Node:
    wish = summary.intent.roles.get(name)
    revisions: dict[str, list[tuple[str, str]]] = {}
    for live in lives:
        for group in sorted(live.groups.values(), key=lambda group: (len(group.key), group.key)):
            first = min(group.pods, key=lambda pod: not pod.is_leader)
            revisions.setdefault(live.revision_of(first), []).append((first.name, group.state))
    nodes: list[Node] = []
    for revision, groups in sorted(
        revisions.items(), key=lambda entry: not wish or entry[0] != wish.revision
    ):
        ready = [group for group, state in groups if state == "Ready"]
        lines = [f"{group}: {state.removeprefix(f'{group} ')}" for group, state in groups if state != "Ready"]
        if len(lines) > _MOST_GROUPS:
            lines[_MOST_GROUPS:] = [f"{len(lines) - _MOST_GROUPS} more that are not Ready"]
        fold = len(ready) > _MOST_GROUPS // 2
        lines += (
            [f"{ready[0]} to {ready[-1]}: {len(ready)} Ready"]
            if fold
            else [f"{group}: Ready" for group in ready]
        )
        age = "current" if wish and revision == wish.revision else "old"
        nodes.append(
            (
                f"revision {revision} ({age}): {len(ready)} of {count(len(groups), 'group')} Ready",
                [(line, []) for line in lines],
            )
        )
    held = "".join(f", partition {live.partition}" for live in lives if live.partition)
    return f"{name}: {f'wants {wish.replicas}' if wish else 'removed'}{held}", nodes


def _draw(nodes: list[Node], margin: str) -> list[str]:
    lines = []
    for index, (text, children) in enumerate(nodes, 1):
        last = index == len(nodes)
        lines += [
            f"{margin}{'└─' if last else '├─'} {text}",
            *_draw(children, margin + ("   " if last else "│  ")),
        ]
    return lines


def listing(summaries: list[Summary], *, with_namespace: bool) -> list[str]:
    rows = [["NAMESPACE", "NAME", "ROLES", "READY", "UPDATED", "REVISION", "STATUS", "RUN BY"]]
    for summary in summaries:
        desired, _, ready, updated = (
            sum(getattr(role, field) for role in summary.roles)
            for field in ("desired", "replicas", "ready", "updated")
        )
        revisions = ",".join(dict.fromkeys(wish.revision for wish in summary.intent.roles.values()))
        rows.append(
            [
                summary.snapshot.namespace,
                summary.snapshot.name,
                ",".join(summary.intent.roles),
                f"{ready}/{desired}",
                f"{updated}/{desired}",
                revisions,
                "Available" if summary.available else summary.reason,
                "upstream controller" if summary.snapshot.upstream else "kubectl-lws",
            ]
        )
    return table([row[not with_namespace :] for row in rows])
