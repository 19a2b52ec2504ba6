"""Kubernetes objects are plain dicts that share their parts, so edit copies, never originals."""

from kubectl_lws.fast_typing import Any

Obj = dict[str, Any]
Path = tuple[str | int, ...]


def dig(value: Any, *path: str) -> Any:
    """The value at a path of keys, or None."""
    for key in path:
        if not isinstance(value, dict):
            return None
        value = value.get(key)
    return value


def put(obj: Obj | None, path: tuple[str, ...], value: Any) -> Obj:
    """A copy of `obj` with `value` at `path`."""
    obj = obj or {}
    return {**obj, path[0]: put(obj.get(path[0]), path[1:], value) if path[1:] else value}


def without(mapping: Obj, *names: str) -> Obj:
    return {key: value for key, value in mapping.items() if key not in names}


def with_changes(mapping: Obj, changes: Obj) -> Obj:
    """A change to None removes its key."""
    return {key: value for key, value in {**mapping, **changes}.items() if value is not None}


def name_of(obj: Obj) -> str:
    return dig(obj, "metadata", "name") or ""


def namespace_of(obj: Obj) -> str:
    return dig(obj, "metadata", "namespace") or ""


def labels_of(obj: Obj) -> dict[str, str]:
    return dig(obj, "metadata", "labels") or {}


def annotations_of(obj: Obj) -> dict[str, str]:
    return dig(obj, "metadata", "annotations") or {}


def annotate(obj: Obj, annotations: dict[str, str]) -> Obj:
    return put(obj, ("metadata", "annotations"), {**annotations_of(obj), **annotations})


def bare(obj: Obj) -> Obj:
    """A live object without its status and the server's bookkeeping."""
    bookkeeping = ("managedFields", "resourceVersion", "generation", "uid", "creationTimestamp")
    return {**without(obj, "status"), "metadata": without(obj["metadata"], *bookkeeping)}


def api_group(obj: Obj) -> str:
    return str(obj["apiVersion"]).rpartition("/")[0]


def identity(obj: Obj, namespace: str = "") -> tuple[str, str, str, str]:
    """What makes two manifests one object in a cluster: group, kind, namespace and name."""
    return api_group(obj), obj["kind"], namespace_of(obj) or namespace, name_of(obj)


def manifest(api_version: str, kind: str, name: str, namespace: str, labels: dict[str, str]) -> Obj:
    metadata: Obj = {"name": name, "labels": labels}
    if namespace:
        metadata["namespace"] = namespace
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata}


def path_text(path: Path) -> str:
    parts = []
    for step in path:
        simple = isinstance(step, str) and step.replace("-", "_").isidentifier()
        parts.append(f".{step}" if simple else f"[{step}]")
    return "".join(parts).removeprefix(".")


def list_at(value: Any, *path: str) -> list[Any]:
    """The list at a path of keys. Empty if unvalidated input has anything else there."""
    found = dig(value, *path)
    return found if isinstance(found, list) else []


def mapping_at(value: Any, *path: str) -> Obj:
    """As `list_at`, for a mapping."""
    found = dig(value, *path)
    return found if isinstance(found, dict) else {}


def by_name(items: list[Any]) -> Obj:
    return {str(dig(item, "name")): item for item in items}


def by_unique_name(value: Any) -> Obj | None:
    """None unless `value` is a list of items with unique names."""
    named = {item["name"]: item for item in list_at(value) if isinstance(dig(item, "name"), str)}
    return named if isinstance(value, list) and len(named) == len(value) else None


def owned_by(obj: Obj, owner: Obj | None) -> Obj:
    """`obj` with `owner`, if there is one, as its only owner reference."""
    return put(obj, ("metadata", "ownerReferences"), [owner]) if owner else obj
