"""What the driver does in a namespace. The Role of Argo CD's Job grants this, and `apply` checks it first."""

from typing import NamedTuple

from kubectl_lws import keys
from kubectl_lws.model.autoscalers import HPA
from kubectl_lws.model.checks.check import Check, Subject
from kubectl_lws.model.gangs import PROVIDERS
from kubectl_lws.model.types import DisaggregatedSet
from kubectl_lws.model.validation.rules import is_queued
from kubectl_lws.objects import Obj, api_group

_VERBS = {"POST": "create", "PUT": "update", "PATCH": "patch"}


class Permission(NamedTuple):
    group: str
    resource: str
    verbs: tuple[str, ...]
    name: str = ""

    def rule(self) -> Obj:
        names = {"resourceNames": [self.name]} if self.name else {}
        return {"apiGroups": [self.group], "resources": [self.resource], "verbs": list(self.verbs), **names}


def driver_permissions(dset: DisaggregatedSet) -> list[Permission]:
    provider = PROVIDERS.get(dset.options.gang)
    manage = ("get", "list", "watch", "create", "patch", "delete")
    pods = ("list", "watch", "delete")
    needed = [
        Permission(keys.LWS_API.partition("/")[0], "leaderworkersets", manage),
        # The gang policy is probed with a dry-run pod.
        Permission("", "pods", (*pods, "create") if provider else pods),
        Permission("apps", "statefulsets", ("list", "watch")),
        # RBAC cannot limit `create` to a name.
        Permission("", "configmaps", ("create",)),
        Permission("", "configmaps", ("get", "list", "watch", "update"), keys.state_name(dset.name)),
        Permission("coordination.k8s.io", "leases", ("create",)),
        Permission(
            "coordination.k8s.io", "leases", ("get", "list", "watch", "update"), keys.base_name(dset.name)
        ),
        Permission("", "events", ("create",)),
    ]
    for kind in provider.kinds if provider else ():
        group = PROVIDERS[dset.options.gang].api_version.partition("/")[0]
        needed.append(Permission(group, keys.plural(kind), ("list", "create", "patch", "delete")))
    if any(role.replicas is None for role in dset.roles):
        scalers = {(api_group(doc.data), doc.data["kind"]) for _, doc in dset.autoscalers}
        for group, kind in sorted({(HPA.api_version.partition("/")[0], HPA.kind), *scalers}):
            needed.append(Permission(group, keys.plural(kind), ("list", "patch")))
    return needed


def optional_permissions(dset: DisaggregatedSet) -> list[Permission]:
    """`apply` runs without these, and says what it loses when it first needs one."""
    wanted = [Permission("", "events", ("list",)), Permission("apps", "statefulsets", ("patch",))]
    wanted.append(Permission("", "pods/log", ("get",)))
    if dset.options.pre_pull:
        wanted.append(Permission("", "pods", ("create",)))
    if dset.options.disruption_budget:
        wanted.append(Permission("policy", keys.plural(keys.BUDGET_KIND), ("list",)))
    if dset.options.notify:
        wanted.append(Permission("", "secrets", ("get",), dset.options.notify))
    if any(role.hashed for role in dset.roles):
        wanted += [Permission("", "pods", ("patch",)), Permission("apps", "replicasets", ("patch",))]
    if dset.imported and not dset.was_plain:
        # Only the takeover needs it, and checks for it.
        wanted.append(Permission(keys.SET_GROUP, "disaggregatedsets", ("delete",), dset.name))
    if any(is_queued(role) for role in dset.roles):
        wanted.append(Permission(keys.KUEUE_GROUP, "workloads", ("get",)))
    return [*wanted, *scaler_permissions(dset)]


def scaler_permissions(dset: DisaggregatedSet) -> list[Permission]:
    """To keep autoscaling on while groups move."""
    scalers, needed = keys.plural(keys.SCALER_KIND), []
    for name in (keys.scaler_name(dset.name, role.name) for role in dset.roles if role.replicas is None):
        needed += [
            Permission(keys.SET_GROUP, scalers, ("list", "watch")),
            Permission(keys.SET_GROUP, scalers, ("create", "patch", "delete"), name),
            Permission(keys.SET_GROUP, f"{scalers}/status", ("patch",), name),
        ]
    return needed


def permissions_of_check(check: Check, namespace: str) -> list[tuple[str, Permission]]:
    """Each with the namespace where it is needed. `namespace` is the set's."""
    needed = []
    if check.endpoint.headers_from:
        needed.append((namespace, Permission("", "secrets", ("get",), check.endpoint.headers_from)))
    if service := check.endpoint.service:
        method = check.probe.request("/", Subject(*[""] * len(Subject._fields))).method
        proxy = Permission("", "services/proxy", (_VERBS.get(method, "get"),), service.proxy_name)
        needed.append((service.namespace or namespace, proxy))
    return needed
