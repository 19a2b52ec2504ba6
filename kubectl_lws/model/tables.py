"""The JSON tables that ship beside the model's code."""

import json
import os

from kubectl_lws.fast_typing import Any


def _load(name: str) -> dict[str, dict[str, Any]]:
    # importlib.resources would add a tenth to the time of a small render.
    with open(os.path.join(os.path.dirname(__file__), name), "rb") as file:
        table: dict[str, dict[str, Any]] = json.load(file)
    return table


# Written by scripts/generate_pod_schema.py.
POD_TYPES = _load("pod_schema.json")
# Never edit this one: it decides revisions. `DEFAULTS[parent][field]` is the value that LWS cannot tell from
# an absent field, because its CRD or webhook fills it in, or because Go omits it.
DEFAULTS = _load("defaults.json")
