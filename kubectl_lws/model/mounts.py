"""The objects that a pod cannot start without."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from kubectl_lws.objects import Obj, Path, dig, name_of

_FIELDS = {
    **dict.fromkeys(("configMap", "configMapRef", "configMapKeyRef"), "ConfigMap"),
    **dict.fromkeys(
        ("secret", "secretRef", "secretKeyRef", "imagePullSecrets", "nodePublishSecretRef"), "Secret"
    ),
}
# Fields whose value is itself the name.
_NAME_FIELDS = {
    "claimName": "PersistentVolumeClaim",
    "serviceAccountName": "ServiceAccount",
    "resourceClaimName": "ResourceClaim",
    "resourceClaimTemplateName": "ResourceClaimTemplate",
}
# In git, these usually stand in for a Secret.
_SECRET_MAKERS = ("SealedSecret", "ExternalSecret")
CONFIG_KINDS = ("ConfigMap", "Secret", *_SECRET_MAKERS)


class Config(NamedTuple):
    """A ConfigMap or a Secret."""

    kind: str
    name: str


class Reference(NamedTuple):
    kind: str
    name: str
    path: Path


def named_configs(value: Any, field: str = "") -> set[Config]:
    """Each one that a pod spec, or anything that holds pod specs, refers to."""
    if isinstance(value, list):
        return {found for item in value for found in named_configs(item, field)}
    if not isinstance(value, dict):
        return set()
    if field in _FIELDS and isinstance(name := value.get("name") or value.get("secretName"), str):
        return {Config(kind=_FIELDS[field], name=name)}
    return {found for key, item in value.items() for found in named_configs(item, key)}


def references(value: Any, path: Path = (), field: str = "") -> Iterator[Reference]:
    """As `named_configs`, with claims and the service account too, and with where each is named."""
    if isinstance(value, list):
        for index, item in enumerate(value):
            yield from references(item, (*path, index), field)
    elif isinstance(value, dict) and field in _FIELDS:
        for config in named_configs(value, field):
            yield Reference(kind=config.kind, name=config.name, path=path)
    elif isinstance(value, dict):
        for key, item in value.items():
            yield from references(item, (*path, key), key)
    elif isinstance(value, str) and field in _NAME_FIELDS:
        yield Reference(kind=_NAME_FIELDS[field], name=value, path=path)


def config_of(obj: Obj) -> Config | None:
    """The ConfigMap or Secret that `obj` is, or from which an operator makes one."""
    if obj["kind"] in _SECRET_MAKERS:
        return Config(kind="Secret", name=str(dig(obj, "spec", "target", "name") or name_of(obj)))
    is_config = obj["apiVersion"] == "v1" and obj["kind"] in CONFIG_KINDS
    return Config(kind=obj["kind"], name=name_of(obj)) if is_config else None
