"""The fields of a kubeconfig and their types. kubectl refuses a file with a wrong type anywhere in it."""

from typing import Any

from kubectl_lws.manifests.findings import Spot
from kubectl_lws.objects import Obj
from kubectl_lws.text import suggest

# A list stands for a list of its one item, and the key "*" for any key.
_EXTENSIONS = [{"name": str, "extension": object}]
CLUSTER = {
    "server": str,
    "tls-server-name": str,
    "insecure-skip-tls-verify": bool,
    "certificate-authority": str,
    "certificate-authority-data": str,
    "proxy-url": str,
    # We never ask for compression.
    "disable-compression": bool,
    "extensions": _EXTENSIONS,
}
USER = {
    "client-certificate": str,
    "client-certificate-data": str,
    "client-key": str,
    "client-key-data": str,
    "token": str,
    "tokenFile": str,
    "username": str,
    "password": str,
    "as": str,
    "as-uid": str,
    "as-groups": [str],
    "as-user-extra": {"*": [str]},
    "auth-provider": {"name": str, "config": {"*": str}},
    "exec": {
        "apiVersion": str,
        "command": str,
        "args": [str],
        "env": [{"name": str, "value": str}],
        "installHint": str,
        "provideClusterInfo": bool,
        "interactiveMode": str,
    },
    "extensions": _EXTENSIONS,
}
CONTEXT = {"cluster": str, "user": str, "namespace": str, "extensions": _EXTENSIONS}
FILE = {
    "apiVersion": str,
    "kind": str,
    "current-context": str,
    "clusters": [{"name": str, "cluster": CLUSTER}],
    "users": [{"name": str, "user": USER}],
    "contexts": [{"name": str, "context": CONTEXT}],
}
_EXPECTED = {str: "a string", bool: "true or false", list: "a list", dict: "a mapping"}


def conformed(value: Any, shape: Any, spot: Spot) -> Any:
    """`value` with each null, and each value that is reported as wrong, replaced by an empty one."""
    if shape is object:
        return value
    kind: type[Any] = shape if isinstance(shape, type) else type(shape)
    if not isinstance(value, kind):
        if value is not None:
            spot.error(f"expected {_EXPECTED[kind]}", "put it in quotes" if kind is str else "correct it")
        return kind()
    if isinstance(shape, list):
        return [conformed(item, shape[0], spot.at(index)) for index, item in enumerate(value)]
    if isinstance(shape, dict):
        return {
            key: conformed(item, shape.get(key, shape.get("*", object)), spot.at(key))
            for key, item in value.items()
        }
    return value


def warn_of_unknown(fields: Obj, shape: Obj, spot: Spot) -> None:
    """kubectl passes over them in silence, although a misspelt `namespace` or `as` redirects a write."""
    for key, value in fields.items():
        if key not in shape and "*" not in shape:
            spot.at(key).warn("this field is unknown, and has no effect", suggest(key, shape, "remove it"))
        elif isinstance(shape.get(key), dict):
            warn_of_unknown(value, shape[key], spot.at(key))
