"""Finds the objects that only a tool's build made, which do not belong in a file for git."""

from kubectl_lws.errors import Fault
from kubectl_lws.manifests.document import Document
from kubectl_lws.manifests.findings import Findings
from kubectl_lws.model.validation.renames import without_hash
from kubectl_lws.objects import annotations_of, name_of
from kubectl_lws.text import shorten


def leave_out_generated(documents: list[Document], findings: Findings) -> list[Document]:
    """Returns the others. Each one that is left out gets a warning that says where it should stay."""
    kept = []
    for document in documents:
        obj, spot = document.data, findings.at(document)
        what = shorten(f"the {obj['kind']} {name_of(obj)}", 120)
        if fault := _why_generated(document):
            spot.warn(f"{what} is left out, as {fault.cause}", fault.fix)
            continue
        kept.append(document)
        if _has_secrets(document):
            spot.warn(f"{what} is printed with its values", "cut it out unless its file is in git already")
    return kept


def _has_secrets(document: Document) -> bool:
    obj = document.data
    return obj["kind"] == "Secret" and bool(obj.get("data") or obj.get("stringData"))


def _why_generated(document: Document) -> Fault | None:
    obj = document.data
    if hook := annotations_of(obj).get("helm.sh/hook"):
        cause = f"it is Helm's {shorten(str(hook))} hook, which `apply` would create at once"
        return Fault(cause, "keep it in the chart, or run it from your pipeline")
    # Only a file's name has no angle brackets. What comes on stdin was probably built too.
    if not document.source.startswith("<"):
        return None
    if obj["kind"] in ("ConfigMap", "Secret") and without_hash(name_of(obj)) != name_of(obj):
        return Fault("kustomize generates it", "keep its generator in the kustomization that gets the set")
    if _has_secrets(document):
        return Fault("its values must not go into git", "keep it where it is made now, as pods may need it")
    if obj["kind"] == "CustomResourceDefinition" and document.source.startswith("<helm"):
        return Fault("the whole cluster shares it", "go on installing it from the chart")
    return None
