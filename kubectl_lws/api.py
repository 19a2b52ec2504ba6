"""The public Python API. Everything else in the package is private, and may change.

Each function takes manifests as YAML or JSON text, and `options` by the names of the flags, as in
`{"max-surge": "2"}`. Bad input raises `InputError`. None of them touches a cluster or a file.
"""

import json
from collections.abc import Mapping
from copy import deepcopy
from typing import Any

from kubectl_lws.diff.compare import compare_inputs
from kubectl_lws.diff.planning import for_old_version, plans
from kubectl_lws.diff.writers.json_report import report_json
from kubectl_lws.errors import InputError, Problem
from kubectl_lws.manifests.document import Document
from kubectl_lws.manifests.findings import Findings
from kubectl_lws.manifests.yaml import writer
from kubectl_lws.manifests.yaml.reader import Reader
from kubectl_lws.model.options import check_overrides
from kubectl_lws.model.validation.admission import check_plain_lws
from kubectl_lws.render import core
from kubectl_lws.rollout.forecast.writers import plan_json

__all__ = ["InputError", "Problem", "diff", "plan", "render", "to_yaml", "validate"]

_Text = str | bytes
_Options = Mapping[str, str | int] | None


def render(manifests: _Text, *, options: _Options = None, namespace: str = "") -> list[dict[str, Any]]:
    """The objects that `kubectl lws render` prints. They share nothing, so each may be edited."""
    objects = _rendering(manifests, "<manifests>", options, namespace).objects
    return [json.loads(json.dumps(obj)) for obj in objects]


def validate(manifests: _Text, *, options: _Options = None, namespace: str = "") -> list[Problem]:
    """Every error and warning, without raising. Advice is not among them."""
    try:
        documents, findings = _read(manifests, "<manifests>", options)
        check_plain_lws(documents, findings)
        return core.render(documents, findings, _texts(options), namespace, admit=True).warnings
    except InputError as error:
        return list(error.problems)


def plan(
    new: _Text, *, old: _Text | None = None, options: _Options = None, namespace: str = ""
) -> dict[str, Any]:
    """What `kubectl lws plan -o json` prints. Without `old`, a template change is assumed."""
    before = None if old is None else _rendering(old, "<old>", for_old_version(_texts(options)), namespace)
    after = _rendering(new, "<new>", options, namespace)
    return plan_json(plans(after, before), after.advice())


def diff(old: _Text, new: _Text, *, options: _Options = None, namespace: str = "") -> dict[str, Any]:
    """What `kubectl lws diff -o json` prints."""
    before = _rendering(old, "<old>", options, namespace)
    after = _rendering(new, "<new>", options, namespace)
    return deepcopy(report_json(compare_inputs(before, after)))


def to_yaml(objects: list[dict[str, Any]]) -> str:
    """YAML that kubectl reads back the same, which a stock dumper does not promise."""
    return writer.to_yaml(objects)


def _texts(options: _Options) -> dict[str, str]:
    return {name: str(value) for name, value in (options or {}).items()}


def _rendering(manifests: _Text, source: str, options: _Options, namespace: str) -> core.Rendering:
    return core.render(*_read(manifests, source, options), _texts(options), namespace)


def _read(manifests: _Text, source: str, options: _Options) -> tuple[list[Document], Findings]:
    check_overrides(_texts(options), "option {}")
    reader = Reader()
    content = manifests.encode(errors="replace") if isinstance(manifests, str) else manifests
    return reader.read(content, source), reader.findings
