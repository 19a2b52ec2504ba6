"""What Flux's kustomize-controller (1.9, with fluxcd/pkg ssa 0.77) does to each object that it applies."""

from tests.cluster.client import path_of, until

FLUX = "kustomize-controller"
_LABELS = {"kustomize.toolkit.fluxcd.io/name": "apps", "kustomize.toolkit.fluxcd.io/namespace": "flux-system"}


def reconcile(lab, objects):
    for obj in objects:
        path = path_of(f"{obj['kind'].lower()}s", lab.namespace, obj["metadata"]["name"])
        until(lambda path=path: _take_over(lab.client, path), "Flux to take over the fields")
        metadata = {**obj["metadata"], "labels": {**obj["metadata"].get("labels", {}), **_LABELS}}
        url = f"{path}?fieldManager={FLUX}&force=true"
        lab.client.must("PATCH", url, {**obj, "metadata": metadata}, "application/apply-patch+yaml")


def _take_over(client, path):
    """Flux makes kubectl's fields its own, so that its apply removes those that git does not have."""
    status, live = client.call("GET", path)
    entries = live["metadata"]["managedFields"] if status != 404 else []
    taken = list(filter(_is_taken, entries))
    if not taken:
        return True
    fields = {}
    for entry in taken:
        fields = _union(fields, entry["fieldsV1"])
    own = {**taken[0], "manager": FLUX, "operation": "Apply", "fieldsV1": fields}
    metadata = {
        "resourceVersion": live["metadata"]["resourceVersion"],
        "managedFields": [*(entry for entry in entries if entry not in taken), own],
    }
    return client.merge(f"{path}?fieldManager={FLUX}", {"metadata": metadata})[0] == 200


def _is_taken(entry):
    return entry["manager"].startswith(("kubectl", "before-first-apply", FLUX)) and "subresource" not in entry


def _union(left, right):
    """An empty mapping is a member of the set. Once it has children, "." says that."""
    merged = {**left, **right}
    for key in left.keys() & right.keys():
        one, other = left[key], right[key]
        merged[key] = _union(one or {".": {}}, other or {".": {}}) if one or other else {}
    return merged
