"""What every Kubernetes object must have, whatever its kind. Lists are flattened here."""

from collections.abc import Iterator

from kubectl_lws.manifests.document import Document
from kubectl_lws.manifests.findings import Findings, Spot
from kubectl_lws.objects import Obj, dig


def objects_in(document: Document, findings: Findings) -> Iterator[Document]:
    """The document itself, or a List's items. What is no valid object is reported and left out."""
    data, spot = document.data, findings.at(document)
    if not isinstance(data, dict):
        spot.error("the document is not a mapping", "write a Kubernetes object with apiVersion and kind")
        return
    missing = [key for key in ("apiVersion", "kind") if not (data.get(key) and isinstance(data[key], str))]
    if missing:
        cause = f"the document has no {' or '.join(missing)}"
        spot.error(cause, "add it, or leave out files that are not Kubernetes objects")
    elif data["kind"] == "List" or (data["kind"].endswith("List") and "items" in data):
        items = data.get("items") or []
        if not isinstance(items, list):
            spot.at("items").error("expected a list", "write each object as an item")
            return
        for index, item in enumerate(items):
            inner = document._replace(data=item, prefix=(*document.prefix, "items", index))
            yield from objects_in(inner, findings)
    else:
        errors = findings.errors
        _check_metadata(spot)
        if findings.errors == errors:
            yield document


def _check_metadata(spot: Spot) -> None:
    data = spot.document.data
    path: tuple[str, ...]
    for path in (("metadata",), ("metadata", "labels"), ("metadata", "annotations")):
        if not isinstance(dig(data, *path), dict | None):
            spot.at(*path).error("expected a mapping", "write key: value lines under it")
            return
    metadata = data.get("metadata") or {}
    _check_strings(spot.at("metadata"), {key: metadata.get(key) for key in ("name", "namespace")})
    for field in ("labels", "annotations"):
        _check_strings(spot.at("metadata", field), metadata.get(field) or {})


def _check_strings(spot: Spot, values: Obj) -> None:
    for key, value in values.items():
        if value is not None and not isinstance(value, str):
            fix = "write | after the key" if isinstance(value, list | dict) else "put the value in quotes"
            spot.at(key).error("expected a string", fix)
