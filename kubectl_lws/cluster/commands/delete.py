"""`delete`: removes what was made for a set. The user's own objects stay, autoscalers included."""

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

from kubectl_lws import keys
from kubectl_lws.cluster.kube.access import Access
from kubectl_lws.cluster.kube.api import Api
from kubectl_lws.cluster.kube.resources import (
    BUDGETS,
    CONFIG_MAPS,
    DEPLOYMENTS,
    JOBS,
    LEASES,
    LWS,
    PODS,
    SETS,
    Key,
    Resource,
    known_resource,
    resource_of,
)
from kubectl_lws.cluster.observe.appliers import applier_of
from kubectl_lws.cluster.observe.ownership import is_ours
from kubectl_lws.cluster.state.lease import Lease
from kubectl_lws.cluster.write.autoscalers import Autoscalers
from kubectl_lws.cluster.write.pull_pods import live_pull_pods
from kubectl_lws.cluster.write.role_scalers import delete_scalers
from kubectl_lws.errors import ClusterError
from kubectl_lws.model.gangs import PROVIDERS
from kubectl_lws.objects import Obj, annotations_of, api_group, labels_of, name_of, namespace_of
from kubectl_lws.text import count, duration

_RBAC = "rbac.authorization.k8s.io/v1"
# What the Argo CD plugin renders for its Job, besides the Job.
_GRANTS = (known_resource(_RBAC, "RoleBinding"), known_resource(_RBAC, "Role"))
_OF_THE_JOB = (*_GRANTS, known_resource("v1", "ServiceAccount"))
_GANGS = tuple(
    dict.fromkeys(known_resource(p.api_version, kind) for p in PROVIDERS.values() for kind in p.kinds)
)
# Time for a running driver to see that we took its Lease. In earlier releases, a driver that found the Lease
# deleted would create the set again.
_HANDOVER_SECONDS = 5


class SetObjects(NamedTuple):
    """In the order of deletion. A driver would make LWS again, and a PodGroup must outlive its pods."""

    jobs: list[Obj]
    lws: list[Obj]
    rest: list[Obj]

    @property
    def applier(self) -> str | None:
        """The tool that has applied any of it."""
        return next(filter(None, map(applier_of, self.all)), None)

    @property
    def all(self) -> list[Obj]:
        return [*self.jobs, *self.lws, *self.rest]


def objects_of(api: Api, key: Key) -> SetObjects:
    if api.get(SETS, key.namespace, key.name, absent=(403, 404)):
        cause = f"the upstream controller runs the DisaggregatedSet {key.name}"
        raise ClusterError(
            f"{cause}; delete it with `kubectl delete disaggregatedset {key.name} -n {key.namespace}`"
        )

    def own(*resources: Resource, absent: tuple[int, ...] = (403, 404)) -> list[Obj]:
        selector = ",".join(map("=".join, keys.owned_labels(key.name).items()))
        found = (
            o for kind in resources for o in api.items(kind, key.namespace, absent, labelSelector=selector)
        )
        # One API can be served in several versions.
        return list({obj["metadata"]["uid"]: obj for obj in found if is_ours(obj, key.name)}.values())

    # Read by name, since a driver's Role may allow nothing else.
    named = (
        (CONFIG_MAPS, keys.state_name(key.name)),
        (CONFIG_MAPS, keys.base_name(key.name)),
        (LEASES, keys.base_name(key.name)),
    )
    stored = [api.get(resource, key.namespace, name, absent=(403, 404)) for resource, name in named]
    # A check whose Service is in another namespace has a Role and a RoleBinding there.
    foreign = f"metadata.name={keys.foreign_role_name(key.name, key.namespace)}"
    stored += [obj for kind in _GRANTS for obj in api.items(kind, None, (403,), fieldSelector=foreign)]
    # A set of the same name in another namespace may have such a Role here, so match the name too.
    local = (obj for obj in own(*_OF_THE_JOB) if name_of(obj) == keys.base_name(key.name))
    rest = [
        *live_pull_pods(api, key),
        *own(*_GANGS, BUDGETS),
        *local,
        *(obj for obj in stored if obj and is_ours(obj, key.name)),
    ]
    # Helm replaces the label that says who manages it.
    deployment = api.get(DEPLOYMENTS, key.namespace, keys.base_name(key.name), absent=(403, 404))
    drivers = [deployment] if deployment and keys.DRIVER in annotations_of(deployment) else []
    return SetObjects(jobs=[*drivers, *own(JOBS)], lws=own(LWS, absent=(404,)), rest=rest)


def describe(obj: Obj) -> str:
    """The object's name as kubectl prints it."""
    return f'{".".join(filter(None, (obj["kind"].lower(), api_group(obj))))} "{name_of(obj)}"'


def check_permissions(access: Access, found: SetObjects) -> None:
    for obj in found.all:
        if not access.can("delete", resource_of(obj), namespace_of(obj), name_of(obj)):
            raise ClusterError(f"no permission to delete {describe(obj)}, so nothing was deleted; ask for it")


def delete(api: Api, key: Key, timeout: float | None, waiting: Callable[[str], None]) -> Iterator[Obj]:
    """Yields each deleted object. `timeout` limits the wait for pods: 0 is no limit, and None is no wait."""
    clock, lease = api.clock, Lease(api, key, api.clock.local())
    had_lease = any(obj["kind"] == "Lease" for obj in objects_of(api, key).rest)
    handed_over = clock.monotonic() + (_HANDOVER_SECONDS if had_lease and lease.acquire() else 0)
    fenced = api.variant(before_write=lease.check) if had_lease else api
    # Listed again, now that no driver adds to them.
    found = objects_of(api, key)
    for obj in (*found.jobs, *found.lws):
        fenced.delete(resource_of(obj), key.namespace, name_of(obj), obj["metadata"]["uid"], "Background")
        yield obj
    Autoscalers(fenced, key).restore(())
    delete_scalers(fenced, key)
    end = clock.monotonic() + (timeout or math.inf)
    while True:
        pods = _pods(api, key, found.lws) if timeout is not None else 0
        if not pods and clock.monotonic() >= handed_over:
            break
        if pods and timeout and clock.monotonic() > end:
            cause = f"after {duration(timeout)}, {key.name} still has {count(pods, 'pod')}"
            raise ClusterError(f"{cause}; run the command again to remove the rest")
        waiting(
            f"waiting for {count(pods, 'pod')} to terminate" if pods else "waiting for its driver to stop"
        )
        api.sleep(0.5)
    # `<set>-lws` may own a user's ConfigMap or Secret that a pin needed. Orphaning keeps it.
    for obj in sorted(found.rest, key=lambda obj: obj["kind"] == "Lease"):
        propagation = (
            "Orphan" if name_of(obj) == keys.base_name(key.name) and obj["kind"] != "Lease" else "Background"
        )
        fenced.delete(resource_of(obj), namespace_of(obj), name_of(obj), obj["metadata"]["uid"], propagation)
        yield obj


def _pods(api: Api, key: Key, deleted: list[Obj]) -> int:
    """Counts the pods of the set's LWS, including LWS that an earlier run deleted."""
    pods = api.items(PODS, key.namespace, labelSelector=f"{keys.NAME}={key.name},{keys.LWS_NAME}")
    if imported := [name_of(obj) for obj in deleted if keys.IMPORTED_REVISION in annotations_of(obj)]:
        unlabelled = f"{keys.NAME}!={key.name},{keys.LWS_NAME} in ({','.join(imported)})"
        pods += api.items(PODS, key.namespace, labelSelector=unlabelled)
    others = {name_of(obj) for obj in api.items(LWS, key.namespace, (404,)) if not is_ours(obj, key.name)}
    return sum(labels_of(pod)[keys.LWS_NAME] not in others for pod in pods)
