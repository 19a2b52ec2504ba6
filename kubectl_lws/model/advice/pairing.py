"""Advice on the router's screener, which keeps a request's prefill and decode within one revision."""

from collections.abc import Iterator, Sequence

from kubectl_lws import keys
from kubectl_lws.manifests.document import Document
from kubectl_lws.manifests.findings import Findings
from kubectl_lws.model.advice import names
from kubectl_lws.model.advice.routers import SCREENER, Router, routers_in
from kubectl_lws.model.label_selectors import Requirement, selects
from kubectl_lws.model.parsing.parse import is_lws
from kubectl_lws.model.types import DisaggregatedSet, pod_templates
from kubectl_lws.objects import dig, labels_of, list_at, namespace_of
from kubectl_lws.text import series, shorten

_Labels = dict[str, str]


def advise_on_pairing(sets: Sequence[DisaggregatedSet], others: list[Document], findings: Findings) -> None:
    routers = list(routers_in(others, findings))
    served = [_served(router, sets, others) for router in routers]
    claimed = {id(dset) for own in served for dset in own or ()}
    for router, own in zip(routers, served, strict=True):
        unclaimed = (dset for dset in sets if id(dset) not in claimed and _is_beside(router, dset))
        for dset in unclaimed if own is None else own:
            for name, *words in _remarks(router, dset):
                if name not in dset.options.ignore_advice:
                    router.spot.advise(name, *words)


def _is_beside(router: Router, dset: DisaggregatedSet) -> bool:
    return len({namespace_of(router.spot.document.data), dset.namespace} - {""}) < 2


def _served(
    router: Router, sets: Sequence[DisaggregatedSet], others: list[Document]
) -> list[DisaggregatedSet] | None:
    """The sets that `router` is for. None if nothing tells."""
    if not (selector := router.pool or router.scope):
        return None
    own = [d for d in sets if _is_beside(router, d) and any(selects(selector, pod) for pod in _pods(d, 0))]
    ours = {dset.name for dset in sets}
    fleets = (each.data for each in others if is_lws(each.data))
    groups = (
        dig(obj, "spec", "leaderWorkerTemplate")
        for obj in fleets
        if labels_of(obj).get(keys.NAME) not in ours
    )
    foreign = (
        {**labels, keys.WORKER_INDEX: "0"}
        for group in groups
        if isinstance(labels := labels_of(dig(group, "leaderTemplate") or dig(group, "workerTemplate")), dict)
    )
    return own if own or router.pool or any(selects(selector, pod) for pod in foreign) else None


def _pods(dset: DisaggregatedSet, worker_index: int) -> list[_Labels]:
    """The labels of one pod of each LWS: with index 0 the leader, and with 1 a worker."""
    return [
        {
            **labels_of(list(pod_templates(role.spec).values())[-1 if worker_index else 0]),
            **({} if dset.was_plain and dset.is_as_imported(role) else dset.pod_labels(index, role)),
            keys.LWS_NAME: dset.lws_name(index, role),
            keys.WORKER_INDEX: str(worker_index),
        }
        for index in range(dset.slices)
        for role in dset.roles
        if role.size > worker_index
    ]


def _is_readable(scope: list[Requirement]) -> bool:
    """Not if it names a label that a pod only gets as it starts."""
    unknown = (each.key for each in scope if each.key not in (keys.LWS_NAME, keys.WORKER_INDEX))
    return bool(scope) and not any(key.startswith(keys.LATE_LABELS) for key in unknown)


def _remarks(router: Router, dset: DisaggregatedSet) -> Iterator[tuple[str, ...]]:
    """Each is a name, a cause, a fix, and the lines to add."""
    paired = [role.parent for role in dset.parents if role.lockstep]
    selector = f'labelSelector: "{keys.NAME}={dset.name},{keys.WORKER_INDEX}=0"'
    if router.screener is None:
        if len(paired) > 1:
            when = ", once the first rollout has labelled the imported pods" if dset.was_plain else ""
            yield (
                names.NO_SCREENER,
                f"in a rollout of {dset.name}, this router pairs {series(paired)} of different revisions",
                f"add this to its plugins, and start it with --allow-experimental-plugins{when}",
                f"- type: {SCREENER}",
                "  parameters:",
                f"    scope: {{{selector}}}",
                f"    revisionGating: {{mode: max-role, requiredRoles: [{', '.join(paired)}]}}",
            )
    elif _is_readable(scope := router.scope):
        if miss := _miss(router, dset):
            cause, fix = miss
            lines = () if all(selects(scope, pod) for pod in _pods(dset, 0)) else (selector,)
            yield names.SCREENER_MISSES_SET, f"{cause}, so the router answers 503", fix, *lines
        elif any(selects(scope, pod) for pod in _pods(dset, 1)):
            cause = f"the screener counts the workers of {dset.name}, which can be Ready before their leader"
            yield names.SCREENER_COUNTS_WORKERS, cause, "select only leaders in its scope", selector


def _miss(router: Router, dset: DisaggregatedSet) -> tuple[str, str] | None:
    """Why the screener finds no revision of `dset` that has all the roles which it requires."""
    gating = dig(router.screener, "revisionGating")
    role_key = str(dig(gating, "roleLabelKey") or keys.ROLE)
    revision_key = str(dig(gating, "revisionLabelKey") or keys.REVISION)
    if not (labelled := [pod for pod in _pods(dset, 0) if revision_key in pod]):
        fix = "add the screener after the first rollout" if dset.was_plain else "remove revisionLabelKey"
        return f"the pods of {dset.name} have no label {shorten(revision_key)}", fix
    if not (seen := [pod for pod in labelled if selects(router.scope, pod)]):
        return f"the screener's scope selects no leader of {dset.name}", "correct it"
    # The field was renamed in the router's releases after August 2026.
    required = {*map(str, list_at(gating, "requiredRoles") or list_at(gating, "requireRoles", "values"))}
    if missing := sorted(required - {pod.get(role_key) for pod in seen}):
        cause = f"the screener requires {shorten(series(missing))}, and sees no such role in {dset.name}"
        return cause, f"name only {series(role.parent for role in dset.parents)}, and select them all"
    if len({pod[revision_key] for pod in seen if pod.get(role_key) in required}) > 1:
        return f"{series(sorted(required))} do not share a revision in {dset.name}", "put them in lockstep"
    return None
