"""The rendering core: documents and options in, objects out. Every front end calls this.

Loading modules is most of the time of a small render, so optional features are imported where they are used.
"""

from collections.abc import Mapping, Sequence

from kubectl_lws import keys
from kubectl_lws.errors import Problem
from kubectl_lws.fast_typing import NamedTuple
from kubectl_lws.manifests.document import Document
from kubectl_lws.manifests.findings import Advice, Findings
from kubectl_lws.manifests.limits import MAX_OBJECTS, too_many_objects
from kubectl_lws.model.autoscalers import index_autoscalers, retarget
from kubectl_lws.model.parsing.parse import is_set, parse_set
from kubectl_lws.model.types import DisaggregatedSet, pod_templates
from kubectl_lws.objects import Obj, identity, labels_of
from kubectl_lws.render.lws import render_lws


class Item(NamedTuple):
    """A rendered object, with the set that made or retargeted it, if any."""

    obj: Obj
    dset: DisaggregatedSet | None
    document: Document


class Rendering(NamedTuple):
    items: list[Item]
    sets: list[DisaggregatedSet]
    warnings: list[Problem]
    # Only what was found while the input was built. `advice` has all of it.
    source_advice: Sequence[Advice] = ()
    overrides: Mapping[str, str] = {}
    # Where an object that names no namespace goes.
    namespace: str = ""

    def advice(self) -> list[Advice]:
        from kubectl_lws.model.advice.gather import advise
        from kubectl_lws.model.advice.names import parse_names

        others = (item.document for item in self.items if not item.dset)
        return advise(
            self.sets, others, self.source_advice, parse_names(self.overrides.get("ignore-advice", ""))
        )

    def only(self, sets: Sequence[DisaggregatedSet], *, others: bool) -> "Rendering":
        """With just these sets. `others` keeps the objects that belong to no set."""
        items = [
            item for item in self.items if (any(item.dset is dset for dset in sets) if item.dset else others)
        ]
        return self._replace(sets=list(sets), items=items)

    @property
    def objects(self) -> list[Obj]:
        return [item.obj for item in self.items]


def render(
    documents: list[Document],
    findings: Findings,
    overrides: Mapping[str, str],
    namespace: str = "",
    *,
    driven: bool = False,
    admit: bool = False,
) -> Rendering:
    """Raises every error in `findings`. `driven` is for input that the driver must be able to roll out.

    `admit` adds the rules of `validation/admission.py`. Never set it for a set that a cluster has stored.
    """
    autoscalers = index_autoscalers(documents, namespace)
    parsed = {
        id(document): parse_set(document, findings, overrides, namespace, autoscalers)
        for document in documents
        if is_set(document.data)
    }
    sets = [dset for dset in parsed.values() if dset]
    total = len(documents) - len(parsed)
    for dset in sets:
        total += dset.slices * (len(dset.roles) + _gang_objects(dset))
        if total > MAX_OBJECTS:
            raise too_many_objects(f"{dset.document.source}:{dset.document.first_line}:1")
        if admit:
            from kubectl_lws.model.validation.admission import admit_set

            admit_set(dset, findings, driven=driven)
        if dset.options.disruption_budget:
            from kubectl_lws.render.budgets import check_budgets

            check_budgets(dset, documents, findings, namespace)
        if driven and dset.has_pin:
            from kubectl_lws.model.validation.pins import pin_spot, unreachable

            if fault := unreachable(dset):
                findings.promote(pin_spot(dset, findings.at(dset.document)), fault.cause, fault.fix)
    if len(sets) == len(parsed):
        groups = (group for (kind, _, _), group in autoscalers.items() if kind == keys.SCALER_KIND)
        for unused in (document for group in groups for document in group):
            cause = f"this {keys.SCALER_KIND} is no External role of the input, so nothing will be scaled"
            findings.at(unused).at("spec", "scaleTargetRef", "name").warn(
                cause, "name <set>-<role>, or <set>-<role>-<subRole>, in its namespace"
            )
    for scaler in (document for document in documents if document.data["kind"] == keys.SCALER_KIND):
        cause = f"nothing reads a {keys.SCALER_KIND} without the upstream controller, so it scales no role"
        findings.at(scaler).at("kind").warn(cause, "remove it; autoscalers are pointed at the LWS")
    if any(dset.imported or _has_app_label(dset) for dset in sets):
        from kubectl_lws.model.validation.selectors import check_selectors

        check_selectors(documents, sets, findings, namespace)
    if len(documents) > len(parsed):
        from kubectl_lws.model.validation.renames import check_renames

        check_renames(documents, sets, findings, namespace)
    items = _items(documents, sets, parsed)
    _check_unique(items, sets, findings, namespace)
    return Rendering(items, sets, findings.settle(), findings.advice(), overrides, namespace)


def render_set(dset: DisaggregatedSet) -> list[Obj]:
    """Gangs come before their LWS, so that `kubectl apply` makes them before any pod."""
    objects = []
    for slice_index in range(dset.slices):
        for role in dset.roles:
            if dset.gang_family:
                from kubectl_lws.render.gangs import render_gangs

                objects += render_gangs(dset, slice_index, role)
            objects.append(render_lws(dset, slice_index, role))
    return objects


def _gang_objects(dset: DisaggregatedSet) -> int:
    """The PodGroups and Workloads in one slice."""
    if not dset.gang_family:
        return 0
    workloads = len(dset.roles) if dset.gang_family == "kubernetes" else 0
    return workloads + sum(role.ordinals() for role in dset.roles)


def _has_app_label(dset: DisaggregatedSet) -> bool:
    return any(keys.APP in labels_of(pod) for role in dset.roles for pod in pod_templates(role.spec).values())


def _items(
    documents: list[Document], sets: list[DisaggregatedSet], parsed: dict[int, DisaggregatedSet | None]
) -> list[Item]:
    retargeted = {
        id(document): Item(retarget(document.data, dset.lws_name(0, role)), dset, document)
        for dset in sets
        for name, document in dset.autoscalers
        for role in dset.roles
        if role.name == name
    }
    items = []
    for document in documents:
        if id(document) not in parsed:
            items.append(retargeted.get(id(document)) or Item(document.data, None, document))
        elif dset := parsed[id(document)]:
            items += [Item(obj, dset, document) for obj in render_set(dset)]
            if dset.options.disruption_budget:
                from kubectl_lws.render.budgets import render_budgets

                items += [Item(obj, dset, document) for obj in render_budgets(dset)]
    return items


def _check_unique(
    items: list[Item], sets: list[DisaggregatedSet], findings: Findings, namespace: str
) -> None:
    # Two sets of one name are a clash even when their objects are not: each would prune the other.
    entries = [(dset.document.data, dset.document) for dset in sets] + [(i.obj, i.document) for i in items]
    seen: dict[tuple[str, ...], Document] = {}
    reported = set()
    for obj, document in entries:
        key = identity(obj, namespace)
        first = seen.setdefault(key, document)
        if key[-1] and first is not document and id(document) not in reported:
            reported.add(id(document))
            cause = f"duplicate {obj['kind']} {key[-1]}: it also comes from {first.source}:{first.first_line}"
            findings.at(document).at("metadata", "name").error(cause, "rename or remove one")
