"""The Argo CD sync hook: for each set, a Job that runs the driver, with its input and its RBAC."""

import re

from kubectl_lws import keys
from kubectl_lws.errors import bad_input
from kubectl_lws.manifests.findings import Findings
from kubectl_lws.manifests.yaml.writer import to_yaml
from kubectl_lws.model.options import SIDE_BY_SIDE
from kubectl_lws.model.types import DisaggregatedSet
from kubectl_lws.model.values import Pause
from kubectl_lws.objects import Obj, annotate, identity, manifest, put
from kubectl_lws.render.core import Rendering
from kubectl_lws.render.gangs import unreserved
from kubectl_lws.render.permissions import Permission, driver_permissions, optional_permissions
from kubectl_lws.render.waves import config_users, mark_other, mark_own

IMAGE_VARIABLE = "KUBECTL_LWS_IMAGE"
INPUT_DIRECTORY, SET_FILE, REVISION_FILE = "/etc/kubectl-lws", "set.yaml", "revision"
RESTRICTED_POD = {"runAsNonRoot": True, "runAsUser": 999, "seccompProfile": {"type": "RuntimeDefault"}}
RESTRICTED_CONTAINER = {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}}
_RBAC = "rbac.authorization.k8s.io"
_KEEP_FAILED_JOB = 24 * 3600


def check_image(image: str, place: str) -> None:
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9._:/@-]{0,500}", image):
        raise bad_input(place, "this is not an image reference", "write it as REGISTRY/NAME:TAG")


def for_argocd(rendering: Rendering, image: str | None, namespace: str) -> list[Obj]:
    """The render with waves, prune annotations and hooks. With no image, the plain render."""
    findings = Findings()
    for dset in rendering.sets:
        spot = findings.at(dset.document).at("metadata", "annotations")
        if image is None and dset.strategy == SIDE_BY_SIDE:
            cause = "without the driver, pruning a side-by-side set would delete the revision that serves"
            spot.at(f"{keys.PREFIX}strategy").error(
                cause, "remove driver=false, or use the partition strategy"
            )
        if image is not None and Pause(None) in dset.options.steps:
            cause = "a bare pause would hold the sync, and with it any revert"
            spot.at(f"{keys.PREFIX}steps").error(
                cause, "give it a time, as in pause=15m, or commit a partition pin"
            )
    findings.settle()
    # Argo CD applies every PodGroup before any old group has gone, so only the driver can tell when one
    # may hold queue quota.
    items = [item._replace(obj=unreserved(item.obj)) if item.dset else item for item in rendering.items]
    if image is None:
        return [item.obj for item in items]
    users = config_users(rendering)
    objects = [mark_own(i.obj, i.dset) if i.dset else mark_other(i.obj, users, namespace) for i in items]
    present = {identity(item.obj, namespace): item.document for item in rendering.items}
    for dset in rendering.sets:
        named = (key for key, sets in users.items() if dset.name in sets and key[0] == dset.namespace)
        kept = sorted({kind for space, kind, name in named if ("", kind, space, name) in present})
        for obj in _hook(dset, image, kept):
            if clash := present.get(identity(obj, namespace)):
                findings.at(clash).at("metadata", "name").error(
                    f"the hook of {dset.name} needs this name", "rename it"
                )
            objects.append(annotate(obj, {keys.SYNC_WAVE: dset.wave}) if dset.wave else obj)
    findings.settle()
    return objects


def _hook(dset: DisaggregatedSet, image: str, kept_kinds: list[str]) -> list[Obj]:
    name = keys.base_name(dset.name)

    def make(api_version: str, kind: str, **fields: object) -> Obj:
        return {**manifest(api_version, kind, name, dset.namespace, keys.owned_labels(dset.name)), **fields}

    permissions = [
        *driver_permissions(dset),
        *optional_permissions(dset),
        Permission("", "configmaps", ("get",), name),
        Permission(keys.SET_GROUP, "disaggregatedsets", ("get",), dset.name),
        *(
            Permission("batch", resource, ("patch",), keys.job_name(dset.name))
            for resource in ("jobs", "jobs/status")
        ),
        # Under a pin, the driver keeps what old groups mount. Only the cluster knows those names.
        *(Permission("", keys.plural(kind), ("get", "patch")) for kind in kept_kinds),
    ]
    subject = {
        "kind": "ServiceAccount",
        "name": name,
        **({"namespace": dset.namespace} if dset.namespace else {}),
    }
    job = put(
        make("batch/v1", "Job", spec=_job_spec(dset, image)), ("metadata", "name"), keys.job_name(dset.name)
    )
    hook = {
        "argocd.argoproj.io/hook": "Sync",
        "argocd.argoproj.io/hook-delete-policy": "BeforeHookCreation,HookSucceeded",
    }
    return [
        make("v1", "ConfigMap", data={SET_FILE: to_yaml(dset.resolved()), REVISION_FILE: dset.revision}),
        make("v1", "ServiceAccount"),
        make(f"{_RBAC}/v1", "Role", rules=[permission.rule() for permission in permissions]),
        make(
            f"{_RBAC}/v1",
            "RoleBinding",
            roleRef={"apiGroup": _RBAC, "kind": "Role", "name": name},
            subjects=[subject],
        ),
        annotate(job, hook),
    ]


def _job_spec(dset: DisaggregatedSet, image: str) -> Obj:
    name = keys.base_name(dset.name)
    container = {
        "name": "driver",
        "image": image,
        # The revision is here as well as in the mount, which a kubelet may serve from its cache.
        "command": [keys.TOOL, "apply", "--hook", INPUT_DIRECTORY, "--expect-revision", dset.revision],
        "volumeMounts": [{"name": "input", "mountPath": INPUT_DIRECTORY, "readOnly": True}],
        "resources": {"requests": {"cpu": "100m", "memory": "192Mi"}, "limits": {"memory": "1Gi"}},
        "securityContext": {**RESTRICTED_CONTAINER, "readOnlyRootFilesystem": True},
        "terminationMessagePolicy": "FallbackToLogsOnError",
    }
    pod = {
        "restartPolicy": "Never",
        "serviceAccountName": name,
        "securityContext": RESTRICTED_POD,
        "containers": [container],
        "volumes": [{"name": "input", "configMap": {"name": name}}],
    }
    disrupted = {"action": "Ignore", "onPodConditions": [{"type": "DisruptionTarget", "status": "True"}]}
    return {
        "backoffLimit": 0,
        "podFailurePolicy": {"rules": [disrupted]},
        # For a Job that failed before the driver could tie it to its set.
        "ttlSecondsAfterFinished": _KEEP_FAILED_JOB,
        "template": {"metadata": {"labels": {keys.MANAGED_BY: keys.TOOL}}, "spec": pod},
    }
