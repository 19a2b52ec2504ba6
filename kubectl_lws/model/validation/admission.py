"""The rules for input that is about to be deployed: what Kubernetes or Prometheus would refuse later.

A set that a cluster has stored was accepted by an earlier release and must keep opening, so it is never held
to these. Add new rules here.
"""

from kubectl_lws import keys
from kubectl_lws.errors import Problem
from kubectl_lws.manifests.document import Document
from kubectl_lws.manifests.findings import Findings, Spot
from kubectl_lws.manifests.yaml.parser import locate
from kubectl_lws.model.checks.kinds.prometheus import Prometheus
from kubectl_lws.model.options import read_options, report_fault
from kubectl_lws.model.parsing.conform import conform_lws_spec
from kubectl_lws.model.parsing.parse import is_lws
from kubectl_lws.model.parsing.roles import read_amounts
from kubectl_lws.model.types import DisaggregatedSet
from kubectl_lws.model.validation.pods import check_pods
from kubectl_lws.model.validation.queries import query_faults
from kubectl_lws.model.validation.rules import check_containers
from kubectl_lws.model.values import TextFault
from kubectl_lws.objects import annotations_of, dig


def admit_set(dset: DisaggregatedSet, findings: Findings, *, driven: bool) -> None:
    """A webhook may still give a pod a volume that it lacks, so that never stops a rollout."""
    spot, own = findings.at(dset.document), Findings()
    for role in dset.parents:
        check_pods(role.spec, own.at(dset.document).at(*role.path, "spec"))
    findings.take(
        own, lambda problem: _is_certain(problem) and not (driven and ".volumeMounts[" in problem.path)
    )
    key = f"{keys.PREFIX}checks"
    for index, check in enumerate(dset.options.checks):
        for fault in query_faults(check.probe.query) if isinstance(check.probe, Prometheus) else ():
            text, path = annotations_of(dset.document.data).get(key) or "", (index, check.kind, "query")
            placed = fault if "checks" in dset.overrides else TextFault(locate(text, [path])[path], *fault)
            report_fault(spot.at("metadata", "annotations", key), text, placed)


def check_plain_lws(documents: list[Document], findings: Findings) -> int:
    """Returns how many there are. It reports only errors, as an unknown field may be from a newer LWS."""
    plain = [document for document in documents if is_lws(document.data)]
    for document in plain:
        own = Findings()
        _check_lws(own.at(document))
        findings.take(own, _is_certain)
    return len(plain)


def _is_certain(problem: Problem) -> bool:
    """Flux fills in a value such as ${REPLICAS} later."""
    return problem.severity == "error" and "${" not in problem.cause


def _check_lws(spot: Spot) -> None:
    spec, annotations = conform_lws_spec(spot), annotations_of(spot.document.data)
    if spot.findings.errors:
        return
    if text := annotations.get(keys.IGNORE_ADVICE):
        read_options({keys.IGNORE_ADVICE: text}, {}, spot.at("metadata", "annotations"))
    spot = spot.at("spec")
    for path, least in ((("replicas",), 0), (("leaderWorkerTemplate", "size"), 1)):
        if (number := dig(spec, *path)) is not None and number < least:
            spot.at(*path).error(f"{number} is out of range", f"use at least {least}")
    read_amounts(dig(spec, *keys.ROLLING) or {}, spot.at(*keys.ROLLING))
    check_containers(spec, spot, Spot.error)
    check_pods(spec, spot)
