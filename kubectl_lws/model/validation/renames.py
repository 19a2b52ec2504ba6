"""Finds the pods that still name an object by the name that it had before kustomize changed it."""

import re
from collections.abc import Iterator

from kubectl_lws.fast_typing import NamedTuple
from kubectl_lws.manifests.document import Document
from kubectl_lws.manifests.findings import Findings
from kubectl_lws.model.mounts import references
from kubectl_lws.model.types import DisaggregatedSet
from kubectl_lws.objects import name_of, namespace_of
from kubectl_lws.text import shorten

USE_THE_COMPONENT = (
    "copy plugins/kustomize/component from the kubectl-lws repository, and list it under `components` "
    "in the kustomization that has the set"
)
_KINDS = (
    *("ConfigMap", "Secret", "PersistentVolumeClaim", "ServiceAccount"),
    *("ResourceClaim", "ResourceClaimTemplate"),
)


class _ObjectName(NamedTuple):
    namespace: str
    kind: str
    name: str


def without_hash(name: str) -> str:
    """A generated ConfigMap's or Secret's name, as it is written in the kustomization."""
    return re.sub(r"-[2456789bcdfghkmt]{10}$", "", name)


def check_renames(
    documents: list[Document], sets: list[DisaggregatedSet], findings: Findings, namespace: str
) -> None:
    present = {
        _ObjectName(namespace=namespace_of(obj) or namespace, kind=obj["kind"], name=name_of(obj))
        for obj in (document.data for document in documents)
        if obj["kind"] in _KINDS
    }
    unhashed = {key._replace(name=without_hash(key.name)): key.name for key in sorted(present)}
    for dset in sets if present else ():
        reported = set()
        for reference in references(dset.document.data["spec"], ("spec",)):
            key = _ObjectName(namespace=dset.namespace, kind=reference.kind, name=reference.name)
            if key in present or key in reported:
                continue
            reported.add(key)
            guesses = (unhashed.get(key._replace(name=name)) for name in _affixed(key.name, dset.name))
            if renamed := next(filter(None, guesses), None):
                cause = (
                    f"pods name the {key.kind} {shorten(key.name)}, but the input has it as "
                    f"{shorten(renamed)}: kustomize renamed it, and does not know this kind"
                )
                findings.at(dset.document).at(*reference.path).warn(cause, USE_THE_COMPONENT)


def _affixed(name: str, set_name: str) -> Iterator[str]:
    """`name` with each namePrefix and nameSuffix that the set's own name may have got."""
    dashes = [index for index, char in enumerate(set_name) if char == "-"]
    for end in (0, *(dash + 1 for dash in dashes)):
        for start in (len(set_name), *(dash for dash in dashes if dash > end)):
            yield set_name[:end] + name + set_name[start:]
