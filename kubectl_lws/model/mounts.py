"""The ConfigMaps and Secrets that a pod cannot start without."""

from typing import Any

_FIELDS = {
    **dict.fromkeys(("configMap", "configMapRef", "configMapKeyRef"), "ConfigMap"),
    **dict.fromkeys(
        ("secret", "secretRef", "secretKeyRef", "imagePullSecrets", "nodePublishSecretRef"), "Secret"
    ),
}


def named_configs(value: Any, field: str = "") -> set[tuple[str, str]]:
    """The kind and name of each one that a pod spec, or anything that holds pod specs, refers to."""
    if isinstance(value, list):
        return {found for item in value for found in named_configs(item, field)}
    if not isinstance(value, dict):
        return set()
    if field in _FIELDS and isinstance(name := value.get("name") or value.get("secretName"), str):
        return {(_FIELDS[field], name)}
    return {found for key, item in value.items() for found in named_configs(item, key)}
