"""`disruption-budget`: a PodDisruptionBudget for each role, so that a node drain takes one group at a time.

An evicted pod takes its whole group down. The budget counts pods, and allows the next eviction only once all
of the role's are Ready again.
"""

from collections.abc import Iterable, Iterator

from kubectl_lws import keys
from kubectl_lws.errors import Fault
from kubectl_lws.manifests.document import Document
from kubectl_lws.manifests.findings import Findings
from kubectl_lws.model.label_selectors import requirements_of, selects
from kubectl_lws.model.types import DisaggregatedSet, pod_templates
from kubectl_lws.objects import Obj, dig, labels_of, manifest, name_of, namespace_of
from kubectl_lws.render.lws import render_lws
from kubectl_lws.render.protection import protect
from kubectl_lws.text import series, shorten

_OPTION = f"{keys.PREFIX}disruption-budget"


def render_budgets(dset: DisaggregatedSet) -> list[Obj]:
    """One covers all slices, pools and revisions of its role, so no rollout changes it."""
    budgets = []
    for role in dset.parents if dset.options.disruption_budget else ():
        labels = {**keys.owned_labels(dset.name), keys.ROLE: role.parent}
        spec = {
            "maxUnavailable": 1,
            "selector": {"matchLabels": {keys.NAME: dset.name, keys.ROLE: role.parent}},
            # Otherwise the pods of a failed release could never be evicted.
            "unhealthyPodEvictionPolicy": "AlwaysAllow",
        }
        obj = manifest(
            keys.BUDGET_API, keys.BUDGET_KIND, f"{dset.name}-{role.parent}", dset.namespace, labels
        )
        budgets.append(protect({**obj, "spec": spec}, dset))
    return budgets


def overlap(dset: DisaggregatedSet, other: Obj) -> Fault | None:
    """If the PodDisruptionBudget `other` selects pods of the set too."""
    selector = dig(other, "spec", "selector")
    # LWS adds its other labels later, with values that some pod of the role is likely to have.
    requirements = requirements_of(selector)
    known = [r for r in requirements if r.key == keys.LWS_NAME or not r.key.startswith(keys.LWS_PREFIX)]
    roles = dict.fromkeys(role for role, labels in _pod_labels(dset) if selects(known, labels))
    if selector is None or not roles:
        return None
    cause = f"the {keys.BUDGET_KIND} {shorten(name_of(other))} already selects pods of {series(roles)}"
    return Fault(
        cause=f"{cause}, and a pod under two budgets can never be evicted", fix=f"remove it, or {_OPTION}"
    )


def _pod_labels(dset: DisaggregatedSet) -> Iterator[tuple[str, dict[str, str]]]:
    for index in range(dset.slices):
        for role in dset.roles:
            lws = render_lws(dset, index, role)
            for template in pod_templates(lws["spec"]).values():
                yield role.parent, {**labels_of(template), keys.LWS_NAME: name_of(lws)}


def check_budgets(
    dset: DisaggregatedSet, documents: Iterable[Document], findings: Findings, namespace: str
) -> None:
    for document in documents:
        beside = (namespace_of(document.data) or namespace) == dset.namespace
        if document.data["kind"] == keys.BUDGET_KIND and beside and (fault := overlap(dset, document.data)):
            findings.at(document).at("spec", "selector").error(fault.cause, fault.fix)
    if dset.was_plain and any(map(dset.is_as_imported, dset.roles)):
        findings.at(dset.document).at("metadata", "annotations", _OPTION).warn(
            "imported pods get the labels that the budgets select only in their first rollout",
            "add it with that rollout",
        )
