"""Makes the edits to a kustomization that Argo CD makes with `kustomize edit`, which kubectl lacks."""

import re
from typing import Any

from kubectl_lws.objects import Obj, by_name, dig, list_at, mapping_at

_REPLACED = ("namePrefix", "nameSuffix", "namespace")
_APPENDED = ("patches", "components")
# The settings under an Application's `kustomize` that are followed here, or that change no manifest.
KNOWN_SETTINGS = (
    *(*_REPLACED, *_APPENDED, "images", "replicas", "commonLabels", "commonAnnotations"),
    *("labelWithoutSelector", "labelIncludeTemplates", "forceCommonLabels", "forceCommonAnnotations"),
)
_IMAGE = r"(?s)(?:(?P<old>[^=]*)=)?(?P<name>.*?)(?::(?P<newTag>[^:/@]*))?(?:@(?P<digest>.*))?"


def edited(kustomization: Obj, settings: Obj) -> Obj:
    result = {**kustomization, **{name: settings[name] for name in _REPLACED if settings.get(name)}}
    for name in _APPENDED:
        result[name] = list_at(kustomization, name)
        result[name] += [entry for entry in list_at(settings, name) if entry not in result[name]]
    images, replicas = (by_name(list_at(kustomization, name)) for name in ("images", "replicas"))
    for text in list_at(settings, "images"):
        entry = _image(str(text), images)
        images[entry["name"]] = entry
    for name, entry in by_name(list_at(settings, "replicas")).items():
        count = dig(entry, "count")
        replicas[name] = {"name": name, "count": int(count) if str(count).isdecimal() else count}
    result.update(images=[images[name] for name in sorted(images)], replicas=list(replicas.values()))
    merged = ["commonAnnotations", "commonLabels"]
    if settings.get("labelWithoutSelector"):
        pairs, templates = settings.get(merged.pop()), bool(settings.get("labelIncludeTemplates"))
        result["labels"] = [*list_at(result, "labels"), {"pairs": pairs, "includeTemplates": templates}]
    result.update({name: {**mapping_at(result, name), **mapping_at(settings, name)} for name in merged})
    return {name: value for name, value in result.items() if value}


def _image(text: str, earlier: dict[str, Any]) -> Obj:
    """From `name:tag`, `name@digest` or `old=name:tag`. A part that is `*` stays as it was."""
    match = re.fullmatch(_IMAGE, text)
    assert match
    name = match["old"] or match["name"]
    parts = {"newName": match["old"] and match["name"], "newTag": match["newTag"], "digest": match["digest"]}
    parts = {key: dig(earlier, name, key) if part == "*" else part for key, part in parts.items()}
    return {"name": name, **{key: part for key, part in parts.items() if part}}
