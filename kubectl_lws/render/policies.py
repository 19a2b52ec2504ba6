"""The admission policies that are installed once for a cluster. The API server runs them itself."""

import json

from kubectl_lws import keys
from kubectl_lws.model.gangs import JOIN_PATHS
from kubectl_lws.objects import Obj, manifest

ADMISSION = "admissionregistration.k8s.io"
GANG_POLICY = "MutatingAdmissionPolicy"
GANG_POLICY_NAME = f"{keys.TOOL}-gang"


def _with_binding(version: str, kind: str, name: str, spec: Obj, binding: Obj) -> list[Obj]:
    labels = {keys.MANAGED_BY: keys.TOOL}
    return [
        {**manifest(f"{ADMISSION}/{version}", kind, name, "", labels), "spec": spec},
        {
            **manifest(f"{ADMISSION}/{version}", f"{kind}Binding", name, "", labels),
            "spec": {"policyName": name, **binding},
        },
    ]


def _match(api_version: str, resource: str, operations: list[str], selector: Obj) -> Obj:
    group, _, version = api_version.rpartition("/")
    rule = {"apiGroups": [group], "apiVersions": [version], "operations": operations, "resources": [resource]}
    return {"resourceRules": [rule], "objectSelector": selector}


def _variables(**expressions: str) -> list[Obj]:
    return [{"name": name, "expression": expression} for name, expression in expressions.items()]


def gang_policy(version: str) -> list[Obj]:
    """Makes each pod name its group's PodGroup: its leader's name, then the key."""

    def add(path: tuple[str, ...], value: str) -> str:
        pointer = "".join(f"/{step.replace('/', '~1')}" for step in path)
        return f'JSONPatch{{op: "add", path: {json.dumps(pointer)}, value: {value}}}'

    def mutation(family: str) -> Obj:
        *parent, field = path = JOIN_PATHS[family]
        whole = add(tuple(parent), f"{{{json.dumps(field)}: variables.group}}")
        # A patch cannot add a key to a map that is not there.
        patch = f"has(object.{'.'.join(parent)}) ? [{add(path, 'variables.group')}] : [{whole}]"
        expression = (
            f'variables.provider != "{family}" ? [] : {patch if parent[0] == "metadata" else f"[{whole}]"}'
        )
        return {"patchType": "JSONPatch", "jsonPatch": {"expression": expression}}

    marks = [{"key": key, "operator": "Exists"} for key in (keys.GANG, keys.GANG_KEY)]
    leader = f'object.metadata.?annotations[?"{keys.LEADER_NAME}"].orValue(object.metadata.name)'
    spec = {
        "failurePolicy": "Fail",
        "reinvocationPolicy": "Never",
        "matchConstraints": _match("v1", "pods", ["CREATE"], {"matchExpressions": marks}),
        "variables": _variables(
            provider=f'object.metadata.labels["{keys.GANG}"]',
            group=f'{leader} + "-" + object.metadata.labels["{keys.GANG_KEY}"]',
        ),
        "mutations": [mutation(family) for family in JOIN_PATHS],
    }
    return _with_binding(version, GANG_POLICY, GANG_POLICY_NAME, spec, {})


def guard_policy() -> list[Obj]:
    """Refuses writes by anyone but the driver that would start or advance a rollout."""

    def label(side: str, key: str) -> str:
        return f'{side}.metadata.?labels[?"{key}"].orValue("")'

    def partition(side: str) -> str:
        return f"{side}.spec.?rolloutStrategy.?rollingUpdateConfiguration.?partition.orValue(0)"

    def refuse(condition: str, what: str) -> Obj:
        fix = "run `kubectl lws apply`, or a full Argo CD sync with its hooks"
        return {"expression": f"!({condition})", "message": f"{what} without the kubectl-lws driver; {fix}"}

    revision, phase = (
        label("object", keys.REVISION),
        f'oldObject.metadata.?annotations[?"{keys.PHASE}"].orValue("")',
    )
    side_by_side = f'object.metadata.name.contains("-" + {revision} + "-" + {label("object", keys.ROLE)})'
    held = f'{phase} in ["Progressing", "Paused", "Failed"] || ({phase} == "Pinned" && {side_by_side})'
    spec = {
        "failurePolicy": "Fail",
        "matchConstraints": _match(
            keys.LWS_API,
            "leaderworkersets",
            ["CREATE", "UPDATE"],
            {"matchLabels": {keys.MANAGED_BY: keys.TOOL}},
        ),
        "matchConditions": _variables(
            # Server-side diff is a dry run of the very write that is refused here.
            real="!(has(request.dryRun) && request.dryRun)",
            foreign=f'!(has(request.options.fieldManager) && request.options.fieldManager == "{keys.TOOL}")',
        ),
        "validations": [
            refuse(f"oldObject == null && {side_by_side}", "this would start a side-by-side revision"),
            refuse(
                f"oldObject != null && {revision} != {label('oldObject', keys.REVISION)}",
                "this would change the revision",
            ),
            refuse(
                f"oldObject != null && {partition('object')} < {partition('oldObject')}",
                "this would release held groups",
            ),
            refuse(
                f"oldObject != null && ({held}) && object.spec.replicas != oldObject.spec.replicas",
                "this would resize a held rollout",
            ),
        ],
    }
    return _with_binding(
        "v1", "ValidatingAdmissionPolicy", f"{keys.TOOL}-guard", spec, {"validationActions": ["Deny"]}
    )
