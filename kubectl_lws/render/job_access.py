"""The ServiceAccount of the driver's Job, and the least that it must be allowed."""

from kubectl_lws import keys
from kubectl_lws.errors import bad_input
from kubectl_lws.model.autoscalers import HPA
from kubectl_lws.model.mounts import configs_of_set
from kubectl_lws.model.types import DisaggregatedSet
from kubectl_lws.objects import Obj, api_group, name_of, put
from kubectl_lws.render.job import JobSettings, own_object
from kubectl_lws.render.permissions import (
    Permission,
    driver_permissions,
    optional_permissions,
    permissions_of_check,
)

_RBAC = "rbac.authorization.k8s.io"


def access_objects(dset: DisaggregatedSet, settings: JobSettings, kept_kinds: list[str]) -> list[Obj]:
    """`kept_kinds` are ConfigMap and Secret, if the set mounts one of that kind from the same app."""
    needed: dict[str, list[Permission]] = {}
    for check in dset.options.checks:
        for namespace, permission in permissions_of_check(check, dset.namespace):
            needed.setdefault(namespace, []).append(permission)
    own = [*_job_permissions(dset, settings, kept_kinds), *needed.pop(dset.namespace, [])]
    objects = [own_object(dset, "v1", "ServiceAccount"), *_grant(dset, keys.base_name(dset.name), own)]
    for namespace, permissions in sorted(needed.items()):
        if not dset.namespace:
            cause = f"a check has a Service in {namespace}, where a RoleBinding must name the Job's namespace"
            raise bad_input(f"set {dset.name}", cause, "give the set a namespace, or use -n")
        granted = _grant(dset, keys.foreign_role_name(dset.name, dset.namespace), permissions)
        objects += [put(obj, ("metadata", "namespace"), namespace) for obj in granted]
    return objects


def _grant(dset: DisaggregatedSet, name: str, permissions: list[Permission]) -> list[Obj]:
    subject = {"kind": "ServiceAccount", "name": keys.base_name(dset.name)}
    rules = [permission.rule() for permission in dict.fromkeys(permissions)]
    binding = {
        "roleRef": {"apiGroup": _RBAC, "kind": "Role", "name": name},
        "subjects": [{**subject, "namespace": dset.namespace} if dset.namespace else subject],
    }
    return [
        {**own_object(dset, f"{_RBAC}/v1", "Role", name), "rules": rules},
        {**own_object(dset, f"{_RBAC}/v1", "RoleBinding", name), **binding},
    ]


def _job_permissions(
    dset: DisaggregatedSet, settings: JobSettings, kept_kinds: list[str]
) -> list[Permission]:
    name = keys.base_name(dset.name)
    job = (keys.background_job_name if settings.background else keys.job_name)(dset.name)
    mounted = sorted(configs_of_set(dset))
    stays = settings.background or settings.deployment
    keep = ("get", "patch", "delete") if stays else ("get", "patch")
    jobs = [
        Permission("batch", "jobs", ("get", "patch"), job),
        Permission("batch", "jobs/status", ("patch",), job),
    ]
    # No other tool prunes an autoscaler that has left the input.
    kinds = {
        (HPA.api_version.partition("/")[0], HPA.kind),
        *((api_group(doc.data), doc.data["kind"]) for _, doc in dset.autoscalers),
    }
    pruning = [Permission(group, keys.plural(kind), ("list", "delete")) for group, kind in sorted(kinds)]
    permissions = [
        *driver_permissions(dset),
        *optional_permissions(dset),
        Permission("", "configmaps", ("get",), name),
        Permission(keys.SET_GROUP, "disaggregatedsets", ("get",), dset.name),
        *(pruning if settings.deployment else jobs),
        # The driver protects what old groups mount. Those names are not in git, so none can be given here.
        *(Permission("", keys.plural(kind), keep) for kind in kept_kinds),
        # A rollback warns of a ConfigMap that has changed since the stable revision ran with it.
        *(
            Permission("", "configmaps", ("get",), config)
            for kind, config in mounted
            if kind == "ConfigMap" and kind not in kept_kinds
        ),
    ]
    if not stays:
        return permissions
    return [
        *permissions,
        Permission("", "serviceaccounts", ("get",), name),
        *(Permission(_RBAC, resource, ("get",), name) for resource in ("roles", "rolebindings")),
        Permission("", "configmaps", ("patch",), keys.state_name(dset.name)),
        Permission("coordination.k8s.io", "leases", ("patch",), name),
        *(
            Permission(api_group(doc.data), keys.plural(doc.data["kind"]), ("create",), name_of(doc.data))
            for _, doc in dset.autoscalers
        ),
        *([Permission("batch", "jobs", ("create",))] if settings.background and settings.watcher else []),
    ]
