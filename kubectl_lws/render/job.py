"""The Job that runs the driver under Argo CD, and the ConfigMap with its input."""

import hashlib
import json
import re
from collections.abc import Mapping, Sequence
from functools import reduce
from typing import NamedTuple

from kubectl_lws import keys
from kubectl_lws.errors import bad_input
from kubectl_lws.manifests.document import Document
from kubectl_lws.manifests.yaml.writer import to_yaml
from kubectl_lws.model.types import DisaggregatedSet
from kubectl_lws.objects import Obj, annotate, annotations_of, manifest, put
from kubectl_lws.render.background import tracked_names
from kubectl_lws.render.job_patch import patched, read_patch

IMAGE_VARIABLE, PATCH_VARIABLE = "KUBECTL_LWS_IMAGE", "KUBECTL_LWS_JOB_PATCH"
INPUT_DIRECTORY = "/etc/kubectl-lws"
SET_FILE, REVISION_FILE = "set.yaml", "revision"
# Only for the background driver.
HASH_FILE, TRACKED_FILE, WATCHER_FILE = "hash", "tracked", "watcher.json"
# How long a Job may be without a running driver. argo/lua/job-health.lua has the same limit.
START_SECONDS = 900

RESTRICTED_POD = {"runAsNonRoot": True, "runAsUser": 999, "seccompProfile": {"type": "RuntimeDefault"}}
RESTRICTED_CONTAINER = {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}}
_DISRUPTED = {"action": "Ignore", "onPodConditions": [{"type": "DisruptionTarget", "status": "True"}]}
_KEEP_FAILED_JOB = 24 * 3600
_CONFIG_MAP_BYTES = 2**20


class JobSettings(NamedTuple):
    image: str
    background: bool = False
    patches: Sequence[Document] = ()
    # Whether a background Job leaves a watcher behind.
    watcher: bool = True
    # Whether the driver is a Deployment, and no Job.
    deployment: bool = False


def job_settings(
    image: str | None, patches: list[Document], environment: Mapping[str, str], place: str, fix: str
) -> JobSettings:
    """The image and the first patch may come from the environment. `place` is where `image` was given."""
    if not (image := image or environment.get(IMAGE_VARIABLE)):
        raise bad_input("", "the driver's pod needs the plugin's image", fix)
    check_image(image, place)
    return JobSettings(
        image=image, patches=[*read_patch(environment.get(PATCH_VARIABLE, ""), PATCH_VARIABLE), *patches]
    )


def check_image(image: str, place: str) -> None:
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9._:/@-]{0,500}", image):
        raise bad_input(place, "this is not an image reference", "write it as REGISTRY/NAME:TAG")


def own_object(dset: DisaggregatedSet, api_version: str, kind: str, name: str = "") -> Obj:
    name = name or keys.base_name(dset.name)
    return manifest(api_version, kind, name, dset.namespace, keys.owned_labels(dset.name))


def job_objects(dset: DisaggregatedSet, settings: JobSettings) -> tuple[Obj, Obj]:
    """The ConfigMap and the Job."""
    data = {SET_FILE: to_yaml(dset.resolved()), REVISION_FILE: dset.revision}
    if settings.background:
        data[TRACKED_FILE] = "\n".join(tracked_names(dset))
        whole = [data, settings.image, settings.watcher, [patch.data for patch in settings.patches]]
        data[HASH_FILE] = hashlib.sha256(json.dumps(whole, sort_keys=True).encode()).hexdigest()[:16]
        job = _background_job(dset, settings, data[HASH_FILE])
        if settings.watcher:
            data[WATCHER_FILE] = json.dumps(_watcher(job, data[HASH_FILE]))
    else:
        job = _hook_job(dset, settings)
    return input_config_map(dset, data), job


def input_config_map(dset: DisaggregatedSet, data: dict[str, str]) -> Obj:
    if (size := sum(len(text.encode()) for text in data.values())) > _CONFIG_MAP_BYTES:
        cause = f"the driver's input has {size:,} bytes, and a ConfigMap holds {_CONFIG_MAP_BYTES:,}"
        raise bad_input(
            f"set {dset.name}", cause, "move long scripts and values into ConfigMaps of their own"
        )
    return {**own_object(dset, "v1", "ConfigMap"), "data": data}


def _hook_job(dset: DisaggregatedSet, settings: JobSettings) -> Obj:
    # The revision is here as well as in the mount, which a kubelet may serve from its cache.
    command = [keys.TOOL, "apply", "--hook", INPUT_DIRECTORY, "--expect-revision", dset.revision]
    spec = {
        "backoffLimit": 0,
        # A running driver keeps extending this deadline, so it only ends a Job whose pod cannot run.
        "activeDeadlineSeconds": START_SECONDS,
        "podFailurePolicy": {"rules": [_DISRUPTED]},
        # For a Job that failed before the driver could tie it to its set.
        "ttlSecondsAfterFinished": _KEEP_FAILED_JOB,
        "template": driver_template(dset, settings.image, command),
    }
    annotations = {
        keys.HOOK: "Sync",
        "argocd.argoproj.io/hook-delete-policy": "BeforeHookCreation,HookSucceeded",
        keys.DRIVER: "hook",
    }
    job = {**own_object(dset, "batch/v1", "Job", keys.job_name(dset.name)), "spec": spec}
    return reduce(patched, settings.patches, annotate(job, annotations))


def _background_job(dset: DisaggregatedSet, settings: JobSettings, digest: str) -> Obj:
    command = [keys.TOOL, "apply", "--argocd-job", INPUT_DIRECTORY, "--expect-input", digest]
    # No sync retries this Job, so it must survive a pod that is killed or cannot reach the cluster. The
    # driver itself fails the Job after a failed rollout. This rule fails it on bad input, which is exit 2.
    final = {
        "action": "FailJob",
        "onExitCodes": {"containerName": "driver", "operator": "In", "values": [2]},
    }
    spec = {
        "backoffLimit": 6,
        "podFailurePolicy": {"rules": [_DISRUPTED, final]},
        "template": annotate(driver_template(dset, settings.image, command), {keys.INPUT_HASH: digest}),
    }
    annotations = {
        keys.SYNC_OPTIONS: "Force=true,Replace=true",
        keys.DRIVER: keys.BACKGROUND,
        # Also outside the spec, which an Application may have to ignore because a webhook rewrites it.
        keys.INPUT_HASH: digest,
    }
    job = {**own_object(dset, "batch/v1", "Job", keys.background_job_name(dset.name)), "spec": spec}
    job = annotate(job, annotations)
    for patch in settings.patches:
        job = patched(job, patch)
        if "ttlSecondsAfterFinished" in job["spec"]:
            cause = "with driver=background the finished Job is the app's health, and has to stay"
            raise bad_input(patch.source, cause, "remove ttlSecondsAfterFinished")
    return job


def _watcher(job: Obj, digest: str) -> Obj:
    """The Job that the driver starts as it ends. It runs wherever the driver's own Job could."""
    template = job["spec"]["template"]
    driver, *others = template["spec"]["containers"]
    command = [keys.TOOL, "apply", "--argocd-watcher", INPUT_DIRECTORY, "--expect-input", digest]
    pod = {
        **template["spec"],
        "restartPolicy": "OnFailure",
        "containers": [{**driver, "command": command}, *others],
    }
    ours = ("argocd.argoproj.io/", keys.PREFIX)
    annotations = {key: value for key, value in annotations_of(job).items() if not key.startswith(ours)}
    spec = {"backoffLimit": 2**31 - 1, "template": {**template, "spec": pod}}
    return {**put(job, ("metadata", "annotations"), {**annotations, keys.DRIVER: "watcher"}), "spec": spec}


def driver_template(
    dset: DisaggregatedSet, image: str, command: list[str], *, mounts_input: bool = True
) -> Obj:
    name = keys.base_name(dset.name)
    mounts = [{"name": "input", "mountPath": INPUT_DIRECTORY, "readOnly": True}]
    # No FallbackToLogsOnError: its log quotes failing pods, which must not reach the pod's status.
    container = {
        "name": "driver",
        "image": image,
        "command": command,
        **({"volumeMounts": mounts} if mounts_input else {}),
        "resources": {"requests": {"cpu": "100m", "memory": "192Mi"}, "limits": {"memory": "1Gi"}},
        "securityContext": {**RESTRICTED_CONTAINER, "readOnlyRootFilesystem": True},
    }
    pod = {
        "restartPolicy": "Never",
        "serviceAccountName": name,
        "securityContext": RESTRICTED_POD,
        "containers": [container],
        **({"volumes": [{"name": "input", "configMap": {"name": name}}]} if mounts_input else {}),
    }
    return {"metadata": {"labels": {keys.MANAGED_BY: keys.TOOL}}, "spec": pod}
