"""What adds the plugin to a stock Argo CD, made from the files in `argo/`."""

import json
from collections.abc import Iterator
from functools import reduce
from pathlib import Path
from typing import Any

from kubectl_lws import keys
from kubectl_lws.manifests.yaml.reader import Reader
from kubectl_lws.manifests.yaml.writer import document_yaml
from kubectl_lws.objects import Obj, dig, list_at, manifest, path_text, put

PLUGIN_CONFIG = f"{keys.TOOL}-plugin"
# The lists in our Helm values. Helm replaces a list as a whole.
HELM_LISTS = (("repoServer", "extraContainers"), ("repoServer", "volumes"))
_PLACEHOLDER = keys.TOOL + ":replace-me"


def _text(name: str) -> str:
    package = Path(__file__).parent.parent
    # A wheel carries argo/ inside the package; a checkout has it alongside.
    folder = next(path for path in (package / "argo", package.parent / "argo") if path.is_dir())
    return (folder / name).read_text(encoding="utf-8")


def _object(name: str) -> Obj:
    return Reader().read(_text(name).encode(), name)[0].data


def _sidecar(image: str) -> Any:
    return json.loads(json.dumps(_object("sidecar.yaml")).replace(f'"{_PLACEHOLDER}"', json.dumps(image)))


def _actions(discovery: str, *names: str) -> Obj:
    script = _text("lua/request.lua")
    definitions = [{"name": name, "action.lua": f'local request = "{name}"\n{script}'} for name in names]
    return {"discovery.lua": _text(discovery), "definitions": definitions}


def customizations() -> dict[str, str]:
    """The entries of argocd-cm: the health checks and the actions."""
    kind = f"{keys.LWS_API.partition('/')[0]}_{keys.LWS_KIND}"
    actions = _actions("lua/discovery.lua", "pause", "resume", "promote", "abort", "retry")
    job_actions = {"mergeBuiltinActions": True, **_actions("lua/job-discovery.lua", "retry")}
    return {
        f"resource.customizations.health.{kind}": _text("lua/health.lua"),
        f"resource.customizations.actions.{kind}": document_yaml(actions),
        "resource.customizations.health.batch_Job": _text("lua/job-health.lua"),
        "resource.customizations.actions.batch_Job": document_yaml(job_actions),
    }


def settings_patch() -> Obj:
    return {
        "apiVersion": "v1",
        "kind": "ConfigMap",
        "metadata": {"name": "argocd-cm"},
        "data": customizations(),
    }


def _plugin_config(namespace: str) -> Obj:
    config = manifest("v1", "ConfigMap", PLUGIN_CONFIG, namespace, {keys.MANAGED_BY: keys.TOOL})
    return {**config, "data": {"plugin.yaml": _text("plugin.yaml")}}


def patches(image: str, namespace: str) -> list[Obj]:
    """For a server-side apply, which merges the two partial objects into those that are there."""
    partial = (settings_patch(), _sidecar(image))
    return [
        _plugin_config(namespace),
        *({**obj, "metadata": {**obj["metadata"], "namespace": namespace}} for obj in partial),
    ]


def helm_values(image: str = _PLACEHOLDER) -> Obj:
    """For the argo-cd chart, which keeps each plugin's file in argocd-cmp-cm."""
    pod = _sidecar(image)["spec"]["template"]["spec"]
    source = {"name": "argocd-cmp-cm", "items": [{"key": f"{keys.TOOL}.yaml", "path": "plugin.yaml"}]}
    volumes = [
        {**volume, "configMap": source} if "configMap" in volume else volume for volume in pod["volumes"]
    ]
    plugins = {keys.TOOL: _object("plugin.yaml")["spec"]}
    return {
        "configs": {"cm": customizations(), "cmp": {"create": True, "plugins": plugins}},
        "repoServer": {"extraContainers": pod["containers"], "volumes": volumes},
    }


def with_user_values(ours: Obj, files: list[Obj]) -> tuple[Obj, list[str]]:
    """The user's values files and ours as one, and the paths at which ours replace a value of theirs."""
    theirs: Obj = reduce(_merged, files, {})
    replaced = list(_replaced(theirs, ours))
    for path in HELM_LISTS:
        # An entry with one of our names is from an earlier run.
        names = [entry["name"] for entry in list_at(ours, *path)]
        kept = [entry for entry in list_at(theirs, *path) if dig(entry, "name") not in names]
        ours = put(ours, path, [*kept, *list_at(ours, *path)])
    return _merged(theirs, ours), replaced


def _merged(earlier: Any, later: Any) -> Any:
    """As Helm merges two values files."""
    if not (isinstance(earlier, dict) and isinstance(later, dict)):
        return later
    return {**earlier, **{key: _merged(earlier.get(key), value) for key, value in later.items()}}


def _replaced(theirs: Any, ours: Any, path: tuple[str, ...] = ()) -> Iterator[str]:
    if isinstance(theirs, dict) and isinstance(ours, dict):
        for key, value in ours.items():
            yield from _replaced(theirs.get(key), value, (*path, key))
    elif theirs and theirs != ours and not (path in HELM_LISTS and isinstance(theirs, list)):
        yield path_text(path)
