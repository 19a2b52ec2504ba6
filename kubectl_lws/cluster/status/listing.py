"""Many sets as a table."""

from kubectl_lws.cluster.status.lines import Line, Tone
from kubectl_lws.cluster.status.summary import BAD_REASONS, Summary
from kubectl_lws.text import table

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
