"""Writes kubectl_lws/model/pod_schema.json from the models of the `kubernetes` package.

Run it after raising that package's version. It changes what is checked, never a revision.
"""

import json
import re
from pathlib import Path

from kubernetes import client

TARGET = Path(__file__).parent.parent / "kubectl_lws/model/pod_schema.json"
ROOTS = ("V1PodTemplateSpec", "V1PersistentVolumeClaim", "V1StatefulSetPersistentVolumeClaimRetentionPolicy")
SIMPLE = {"str": "string", "int": "integer", "bool": "boolean", "object": "port", "datetime": "any"}
# The models call these strings. Adding one would change how released sets are rendered.
QUANTITIES = {"limits", "requests", "overhead", "sizeLimit", "divisor"}
# LWS's CRD gives embedded metadata fewer fields, so the set's own schema describes it.
ELSEWHERE = {"V1ObjectMeta": "Metadata", "V1PersistentVolumeClaimStatus": "any"}


def describe(model_type: str, field: str, table: dict[str, dict[str, str]]) -> str:
    if match := re.fullmatch(r"(List\[|Dict\[str, )(.*)\]", model_type):
        return ("[]" if match[1] == "List[" else "{}") + describe(match[2], field, table)
    if model_type == "str" and field in QUANTITIES:
        return "quantity"
    if known := SIMPLE.get(model_type) or ELSEWHERE.get(model_type):
        return known
    if model_type not in table:
        model = getattr(client, model_type)
        fields = table[model_type] = {}
        for attribute, name in model.attribute_map.items():
            info = model.model_fields.get(attribute)
            mark = "!" if info and info.is_required() else ""
            fields[name] = describe(model.openapi_types[attribute], name, table) + mark
    return model_type


def generate() -> str:
    table: dict[str, dict[str, str]] = {}
    for root in ROOTS:
        describe(root, "", table)
    rows = (f'"{name}": {json.dumps(table[name], sort_keys=True)}' for name in sorted(table))
    return "{\n" + ",\n".join(rows) + "\n}\n"


if __name__ == "__main__":
    TARGET.write_text(generate())
