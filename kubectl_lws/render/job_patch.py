"""`job-patch`: adapts the driver's Job to a cluster's rules. It is a merge patch, or a list of JSON Patch
operations."""

from typing import Any

from kubectl_lws import keys
from kubectl_lws.errors import InputError, bad_input
from kubectl_lws.manifests.document import Document
from kubectl_lws.manifests.findings import Findings, Spot
from kubectl_lws.manifests.yaml.reader import Reader
from kubectl_lws.model.parsing.conform import conform_job_template
from kubectl_lws.model.parsing.schema import TYPES
from kubectl_lws.model.validation.names import check_metadata
from kubectl_lws.objects import Obj, annotations_of, dig, labels_of, mapping_at, put, with_changes, without
from kubectl_lws.text import shorten, suggest

# The lists that kubectl merges item by item, each with the field that tells its items apart.
_MERGE_KEYS = {
    **dict.fromkeys(("containers", "initContainers", "volumes", "env", "imagePullSecrets"), "name"),
    "volumeMounts": "mountPath",
}
_NUMBERS = ("activeDeadlineSeconds", "backoffLimit", "ttlSecondsAfterFinished")
_FIELDS = {
    (): ("apiVersion", "kind", "metadata", "spec"),
    ("metadata",): ("name", "namespace", "labels", "annotations"),
    ("spec",): ("template", "podFailurePolicy", "podReplacementPolicy", *_NUMBERS),
}
_EXAMPLE = "write a part of a Job, as in `spec: {template: {spec: {priorityClassName: high}}}`"


def read_patch(text: str | bytes, source: str) -> list[Document]:
    content = text.encode(errors="replace") if isinstance(text, str) else text
    reader = Reader()
    parts = list(reader.parts(content, source))
    reader.findings.settle()
    if not all(isinstance(part.data, dict | list) for part in parts):
        raise bad_input(source, "this is no patch", _EXAMPLE)
    return parts


def patched(job: Obj, patch: Document) -> Obj:
    """The result has its quantities as the API server stores them, or Argo CD would show drift."""
    data: Any = patch.data
    result = _merge(job, data) if isinstance(data, dict) else _operate(job, data, patch.source)
    findings = Findings()
    spot = findings.at(Document(data=result, source=patch.source))
    _check_fields(spot)
    findings.settle()
    result = put(result, ("spec", "template"), conform_job_template(spot))
    if not findings.errors:
        _check_essentials(job, result, spot)
    # Argo CD shows no warning of a plugin, so a misspelt field has to be an error.
    if warnings := findings.settle():
        errors = (w._replace(cause=w.cause.removesuffix(" is passed through")) for w in warnings)
        raise InputError(*(error._replace(severity="error") for error in errors))
    return result


def _merge(base: Any, patch: Any, field: str = "") -> Any:
    if isinstance(patch, dict):
        changes = {key: _merge(dig(base, key), value, key) for key, value in patch.items()}
        return with_changes(mapping_at(base), changes)
    key = _MERGE_KEYS.get(field, "")
    if isinstance(patch, list) and isinstance(base, list) and all(dig(item, key) for item in patch):
        items = {str(dig(item, key)): item for item in base}
        for item in patch:
            items[str(item[key])] = _merge(items.get(str(item[key])), item)
        return list(items.values())
    return patch


def _operate(job: Obj, operations: list[Obj], source: str) -> Any:
    import jsonpatch

    try:
        return jsonpatch.apply_patch(job, operations)
    except (jsonpatch.JsonPatchException, jsonpatch.JsonPointerException, TypeError) as error:
        cause = f"this JSON Patch does not fit the Job: {shorten(str(error), 120)}"
        raise bad_input(source, cause, "see the Job with `kubectl lws render --argocd`") from None


def _check_fields(spot: Spot) -> None:
    job = spot.document.data
    fields = {**_FIELDS, ("spec",): ("template",)} if dig(job, "kind") == "Deployment" else _FIELDS
    for path, known in fields.items():
        if not isinstance(section := dig(job, *path), dict):
            spot.at(*path).error("expected a mapping", _EXAMPLE)
            continue
        for name in without(section, *known):
            in_pod = name in TYPES["V1PodSpec"]
            fix = "move it under spec.template.spec" if in_pod else suggest(name, known, _EXAMPLE)
            spot.at(*path, name).error(f"{shorten(name)} cannot be patched here", fix)
    for name in _NUMBERS:
        if type(dig(job, "spec", name)) not in (int, type(None)):
            spot.at("spec", name).error("expected a whole number", "write digits without quotes")
    for name in ("labels", "annotations"):
        values = dig(job, "metadata", name)
        if not isinstance(values, dict) or not all(isinstance(value, str) for value in values.values()):
            spot.at("metadata", name).error("expected a mapping of strings", "put each value in quotes")


def _check_essentials(before: Obj, after: Obj, spot: Spot) -> None:
    for obj, place in ((after, spot), (after["spec"]["template"], spot.at("spec", "template"))):
        check_metadata(labels_of(obj), annotations_of(obj), place.at("metadata"))
    pod = ("spec", "template", "spec")
    fixed: list[tuple[str, ...]] = [
        *(("apiVersion",), ("kind",), ("metadata", "name"), ("metadata", "namespace")),
        *(
            ("metadata", field, key)
            for field in ("labels", "annotations")
            for key in before["metadata"][field]
        ),
        *((*pod, field) for field in ("serviceAccountName", "restartPolicy")),
        ("spec", "template", "metadata", "labels", keys.DRIVER_OF),
    ]
    for path in fixed:
        if dig(after, *path) != dig(before, *path):
            spot.at(*path).error("the driver depends on this value", "leave it out of the patch")
    driver, containers = dig(before, *pod, "containers")[0], dig(after, *pod, "containers") or [{}]
    if any(containers[0].get(field) != driver.get(field) for field in ("name", "command", "args")):
        cause = f"the first container must stay {driver['name']}, with its command"
        spot.at(*pod, "containers").error(cause, "leave those out of the patch")
    for index, container in enumerate(containers):
        if not container.get("image"):
            fix = f"give it one, or name it {driver['name']} to change the driver's"
            spot.at(*pod, "containers", index).error("this container has no image", fix)
