"""The objects that a pod cannot start without."""

from collections.abc import Iterator

from kubectl_lws.fast_typing import Any, NamedTuple
from kubectl_lws.model.types import DisaggregatedSet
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


def named_configs(value: Any) -> set[Config]:
    """The ConfigMaps and Secrets among the `references`."""
    return {Config(each.kind, each.name) for each in references(value) if each.kind in CONFIG_KINDS}


def configs_of_set(dset: DisaggregatedSet) -> set[Config]:
    return named_configs([role.template for role in dset.roles])


def references(value: Any, path: Path = (), field: str = "") -> Iterator[Reference]:
    """The objects that a pod spec names. `value` is a pod spec, or anything that holds some."""
    if isinstance(value, list):
        for index, item in enumerate(value):
            yield from references(item, (*path, index), field)
    elif isinstance(value, dict):
        if field in _FIELDS and isinstance(name := value.get("name") or value.get("secretName"), str):
            yield Reference(kind=_FIELDS[field], name=name, path=path)
            return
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
