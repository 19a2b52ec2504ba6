"""Reads and merges kubeconfig files by client-go's rules. The Python client has others: its last file
decides the context, where kubectl's first does."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from kubectl_lws.cluster.kube.config.schema import FILE, conformed
from kubectl_lws.errors import ClusterError, Problem
from kubectl_lws.manifests.findings import Findings, Spot
from kubectl_lws.manifests.yaml.reader import Reader
from kubectl_lws.objects import Obj

_PATH_FIELDS = ("certificate-authority", "client-certificate", "client-key", "tokenFile")


class KubeconfigEntry(NamedTuple):
    """A named cluster, user or context. Its paths are absolute, and its empty fields are left out."""

    name: str
    fields: Obj
    spot: Spot


@dataclass
class Kubeconfig:
    current_context: str = ""
    clusters: dict[str, KubeconfigEntry] = field(default_factory=dict)
    users: dict[str, KubeconfigEntry] = field(default_factory=dict)
    contexts: dict[str, KubeconfigEntry] = field(default_factory=dict)


def search_path(explicit: str | None) -> list[str]:
    if explicit:
        if not os.path.exists(explicit):
            raise ClusterError(f"no cluster is configured, as {explicit} does not exist; check --kubeconfig")
        return [explicit]
    if listed := os.environ.get("KUBECONFIG"):
        return list(dict.fromkeys(filter(None, listed.split(os.pathsep))))
    return [os.path.expanduser("~/.kube/config")]


def load(paths: list[str], findings: Findings) -> Kubeconfig:
    """The first file to give a name, or a current context, wins. Entries are never mixed."""
    merged = Kubeconfig()
    for path in paths:
        if (spot := _first_document(path, findings)) is None:
            continue
        data = conformed(spot.document.data, FILE, spot)
        for key, expected in {"apiVersion": "v1", "kind": "Config"}.items():
            if data.get(key) and data[key] != expected:
                spot.at(key).error(f"a kubeconfig has {key} {expected}", "name another file")
        merged.current_context = merged.current_context or data.get("current-context", "")
        merged.clusters = _entries(data, "cluster", spot) | merged.clusters
        merged.users = _entries(data, "user", spot) | merged.users
        merged.contexts = _entries(data, "context", spot) | merged.contexts
    return merged


def _first_document(path: str, findings: Findings) -> Spot | None:
    try:
        content = Path(path).read_bytes()
    except FileNotFoundError:
        return None
    except OSError as error:
        raise ClusterError(
            f"cannot use {path}: {error.strerror}; check --kubeconfig and KUBECONFIG"
        ) from None
    documents = list(Reader(findings).parts(content, path))
    if len(documents) > 1:
        cause = "only the first document of a kubeconfig counts"
        findings.add(Problem(path, "", cause, "list separate files in KUBECONFIG", "warning"))
    return findings.at(documents[0]) if documents else None


def _entries(data: Obj, kind: str, root: Spot) -> dict[str, KubeconfigEntry]:
    entries: dict[str, KubeconfigEntry] = {}
    for index, item in enumerate(data.get(f"{kind}s", ())):
        name, spot = item.get("name", ""), root.at(f"{kind}s", index)
        if name in entries:
            spot.at("name").error(f"the file has two {kind}s named {name}", "rename or remove one")
        fields = {key: value for key, value in item.get(kind, {}).items() if value}
        entries[name] = KubeconfigEntry(
            name=name, fields=_with_absolute_paths(fields, root.document.source), spot=spot.at(kind)
        )
    return entries


def _with_absolute_paths(fields: Obj, source: str) -> Obj:
    def absolute(path: str) -> str:
        return os.path.abspath(os.path.join(os.path.dirname(source), path))

    paths = {key: absolute(fields[key]) for key in _PATH_FIELDS if isinstance(fields.get(key), str)}
    plugin = fields.get("exec")
    # A bare command is looked up on PATH.
    if isinstance(plugin, dict) and os.sep in str(plugin.get("command")):
        return {**fields, **paths, "exec": {**plugin, "command": absolute(plugin["command"])}}
    return {**fields, **paths}
