"""The lists of a pod template in which the API server refuses two items with one key.

A Deployment may repeat a variable's name. An LWS may not, since it is a custom resource.
"""

from collections.abc import Iterator

from kubectl_lws.fast_typing import Any
from kubectl_lws.text import series, shorten

_NAME = ("name",)

# By the type of a list's items: the fields that tell them apart.
KEYS: dict[str, tuple[str, ...]] = {
    "CoreV1ResourceClaim": _NAME,
    "V1Container": _NAME,
    "V1ContainerPort": ("containerPort", "protocol"),
    "V1EnvVar": _NAME,
    "V1EphemeralContainer": _NAME,
    "V1HostAlias": ("ip",),
    "V1LocalObjectReference": _NAME,
    "V1PodResourceClaim": _NAME,
    "V1PodSchedulingGate": _NAME,
    "V1TopologySpreadConstraint": ("topologyKey", "whenUnsatisfiable"),
    "V1Volume": _NAME,
    "V1VolumeDevice": ("devicePath",),
    "V1VolumeMount": ("mountPath",),
}
# The one list of plain values that is a set.
EXIT_CODES = "V1ContainerRestartRuleOnExitCodes"
_DEFAULTS = {"protocol": "TCP"}


def duplicates(items: list[Any], fields: tuple[str, ...]) -> Iterator[tuple[int, str]]:
    """The index and a message for each item that repeats a key. Without `fields` the item is the key."""
    first: dict[str, int] = {}
    for position, item in enumerate(items):
        if fields and type(item) is not dict:
            continue
        key = series([f"{name} {item.get(name, _DEFAULTS.get(name, ''))}" for name in fields] or [str(item)])
        if first.setdefault(key, position) != position:
            cause = f"{shorten(key, 120)} repeats item {first[key]}, and the API server refuses a duplicate"
            yield position, cause
