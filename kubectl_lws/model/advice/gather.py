"""Gathers the advice on an input. Every command that shows advice starts here."""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import NamedTuple

from kubectl_lws import keys
from kubectl_lws.manifests.document import Document
from kubectl_lws.manifests.findings import Advice, Findings, Spot
from kubectl_lws.model.advice import names
from kubectl_lws.model.advice.draining import cutoffs
from kubectl_lws.model.advice.pairing import advise_on_pairing
from kubectl_lws.model.advice.remark import Remark
from kubectl_lws.model.checks.kinds.prometheus import Prometheus
from kubectl_lws.model.options import PARTITION
from kubectl_lws.model.parsing.conform import conform_lws_spec
from kubectl_lws.model.parsing.parse import is_lws
from kubectl_lws.model.types import DisaggregatedSet, containers_of, pod_templates
from kubectl_lws.objects import Obj, annotations_of, name_of
from kubectl_lws.text import series, shorten

# An image whose content can change while the manifest stays the same. It leaves out placeholders
# such as MODEL_IMAGE or ${IMAGE}, which another tool fills in.
_UNPINNED = re.compile(r"(?:[-\w.]+(?::\d+)?/)?[-a-z0-9_./]+(?::latest)?")
_REVISION_IN_POD_NAME = re.compile(r"""pod(_name)?\s*[=!][=~]?\s*["'`][^"'`]*\$\((STABLE_)?REVISION\)""")


class _NamedSpec(NamedTuple):
    """A role, or a plain LWS."""

    name: str
    spec: Obj
    spot: Spot
    ignored: Collection[str]


def advise(
    sets: Sequence[DisaggregatedSet],
    documents: Iterable[Document],
    from_sources: Iterable[Advice] = (),
    ignored: Collection[str] = (),
) -> list[Advice]:
    """Everything that `ignore-advice` does not silence. `ignored` is its value as a flag.

    `documents` are the rest of the input, such as the router's configuration. `from_sources` was found
    while the input was built, and is about all of its workloads.
    """
    findings, others = Findings(), list(documents)
    groups = [list(_roles(dset, findings)) for dset in sets]
    groups.append([each for document in others for each in _plain_lws(findings.at(document), ignored)])
    for workloads in groups:
        _advise_on_pods(workloads)
    for dset in sets:
        _advise_on_queries(dset, findings.at(dset.document))
    advise_on_pairing(sets, others, findings)
    silences = [set(each.ignored) for workloads in groups for each in workloads] or [set(ignored)]
    return [
        *(each for each in from_sources if each.name not in set.intersection(*silences)),
        *findings.advice(),
    ]


def _roles(dset: DisaggregatedSet, findings: Findings) -> Iterator[_NamedSpec]:
    for role in dset.parents:
        spot = findings.at(dset.document).at(*role.path, "spec")
        yield _NamedSpec(role.parent, role.spec, spot, dset.options.ignore_advice)


def _plain_lws(spot: Spot, ignored: Collection[str]) -> Iterator[_NamedSpec]:
    """Nothing for another kind, or an LWS that is not valid."""
    if is_lws(obj := spot.document.data):
        faults = Findings()
        spec = conform_lws_spec(faults.at(spot.document))
        own = re.findall(r"[-\w]+", annotations_of(obj).get(keys.IGNORE_ADVICE) or "")
        if not faults.errors:
            yield _NamedSpec(shorten(name_of(obj)), spec, spot.at("spec"), ignored or own)


def _advise_on_pods(workloads: list[_NamedSpec]) -> None:
    """What several share is said once, at the first of them."""
    shared: dict[Remark, dict[str, Spot]] = {}
    for each in workloads:
        for remark in (*cutoffs(each.spec), *_unpinned_images(each.spec)):
            if remark.name not in each.ignored:
                places = shared.setdefault(remark._replace(path=()), {})
                places.setdefault(each.name, each.spot.at(*remark.path))
    for remark, places in shared.items():
        cause = f"in {series(places)}, {remark.cause}"
        next(iter(places.values())).advise(remark.name, cause, remark.fix, *remark.lines)


def _unpinned_images(spec: Obj) -> Iterator[Remark]:
    for field, template in pod_templates(spec).items():
        for path, container in containers_of(template.get("spec", {})):
            if _UNPINNED.fullmatch(image := container.get("image", "")):
                yield Remark(
                    names.UNPINNED_IMAGE,
                    ("leaderWorkerTemplate", field, "spec", *path, "image"),
                    f"{shorten(image)} may be another image at each pull, also within one revision",
                    "name a version or a digest, so that a rollback brings the old one back",
                )


def _advise_on_queries(dset: DisaggregatedSet, spot: Spot) -> None:
    if dset.strategy != PARTITION or names.REVISION_IN_POD_NAME in dset.options.ignore_advice:
        return
    for check in dset.options.checks:
        if isinstance(check.probe, Prometheus) and _REVISION_IN_POD_NAME.search(check.probe.query):
            spot.at("metadata", "annotations", f"{keys.PREFIX}checks").advise(
                names.REVISION_IN_POD_NAME,
                f"the check {check.name} looks for the revision in pod names, where partition puts none",
                'select revision="$(REVISION)", and add this to the relabelings of your PodMonitor',
                "- sourceLabels: [__meta_kubernetes_pod_label_disaggregatedset_x_k8s_io_revision]",
                "  targetLabel: revision",
            )
