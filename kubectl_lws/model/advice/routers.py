"""Finds the configurations of llm-d's router among other objects, and the pods that each one routes to."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from kubectl_lws.errors import LimitError
from kubectl_lws.manifests.document import Document
from kubectl_lws.manifests.findings import Findings, Spot
from kubectl_lws.manifests.yaml.reader import first_document
from kubectl_lws.model.label_selectors import Requirement, parse_selector, requirements_of
from kubectl_lws.model.mounts import Config, named_configs
from kubectl_lws.objects import Obj, Path, dig, list_at, name_of, namespace_of

SCREENER = "disaggregatedset-rollout-screener"
CONFIG_KIND = "EndpointPickerConfig"
_PAIRING = ("pd-profile-handler", "disagg-profile-handler")
_CONTAINERS = ("spec", "template", "spec", "containers")


class Router(NamedTuple):
    """A configuration that sends each request through more than one role."""

    spot: Spot
    # The parameters of its screener, if it has one that is not disabled.
    screener: Obj | None
    # Selects the pods that it routes to. Empty if its Deployment or its InferencePool is not in sight.
    pool: list[Requirement]

    @property
    def scope(self) -> list[Requirement]:
        """Selects the pods that its screener counts."""
        return parse_selector(str(dig(self.screener, "scope", "labelSelector") or ""))


def routers_in(documents: list[Document], findings: Findings) -> Iterator[Router]:
    for document in documents:
        for path, config in _configs(document.data):
            plugins = {str(dig(plugin, "type")): plugin for plugin in list_at(config, "plugins")}
            if not plugins.keys() & _PAIRING:
                continue
            namespace = namespace_of(document.data)
            near = [each.data for each in documents if namespace_of(each.data) in (namespace, "")]
            flags = _flags(document.data, near)
            if path[:1] == ("data",) and flags.get("config-file", str(path[1])).split("/")[-1] != path[1]:
                # Helm charts ship several files, and the router reads one.
                continue
            screener = dig(plugins, SCREENER, "parameters")
            active = isinstance(screener, dict) and dig(screener, "revisionGating", "mode") != "disabled"
            yield Router(findings.at(document).at(*path), screener if active else None, _pool(flags, near))


def _configs(obj: Obj) -> Iterator[tuple[Path, Any]]:
    if obj["kind"] == CONFIG_KIND:
        yield ("plugins",), obj
    files = obj.get("data") if obj["kind"] == "ConfigMap" else None
    texts: dict[Path, Any] = {("data", key): files[key] for key in files} if isinstance(files, dict) else {}
    for index, container in enumerate(list_at(obj, *_CONTAINERS)):
        texts |= {(*_CONTAINERS, index, "args", n): arg for n, arg in enumerate(list_at(container, "args"))}
    for path, text in texts.items():
        if isinstance(text, str) and CONFIG_KIND in text:
            try:
                yield path, first_document(text.removeprefix("--config-text=").encode(errors="replace"))
            except LimitError:
                continue


def _flags(holder: Obj, objects: list[Obj]) -> dict[str, str]:
    """Those of the router that reads its configuration from `holder`."""
    words = [
        str(word)
        for obj in objects
        if obj is holder
        or Config("ConfigMap", name_of(holder)) in named_configs(dig(obj, "spec", "template"))
        for container in list_at(obj, *_CONTAINERS)
        for word in list_at(container, "args")
    ]
    return dict(re.findall("(?m)^--?(config-file|pool-name|endpoint-selector)[=\n](.*)", "\n".join(words)))


def _pool(flags: dict[str, str], objects: list[Obj]) -> list[Requirement]:
    for obj in objects:
        if obj["kind"] == "InferencePool" and name_of(obj) == flags.get("pool-name"):
            return requirements_of(dig(obj, "spec", "selector"))
    return parse_selector(flags.get("endpoint-selector", ""))
