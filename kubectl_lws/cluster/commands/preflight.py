"""Everything that can be found out before the first write."""

from functools import partial

from kubectl_lws import keys
from kubectl_lws.cluster.kube.api import Api
from kubectl_lws.cluster.kube.errors import ApiError
from kubectl_lws.cluster.kube.resources import CONFIG_MAPS, LEASES, LWS, SETS, Resource, resource_of
from kubectl_lws.cluster.observe.fleet import fleet_of
from kubectl_lws.cluster.observe.observer import Observer
from kubectl_lws.cluster.observe.ownership import controller_of, is_ours
from kubectl_lws.cluster.observe.snapshot import Snapshot
from kubectl_lws.errors import ClusterError
from kubectl_lws.model.gangs import PROVIDERS
from kubectl_lws.model.types import DisaggregatedSet
from kubectl_lws.objects import Obj, labels_of, name_of
from kubectl_lws.render.permissions import driver_permissions
from kubectl_lws.rollout.cohorts import cohorts_of
from kubectl_lws.rollout.obstacles import cautions, refusals
from kubectl_lws.rollout.outlook import refuse
from kubectl_lws.text import series

_REVIEWS = Resource(
    api_version="authorization.k8s.io/v1", plural="selfsubjectaccessreviews", namespaced=False
)


def check_permissions(api: Api, dset: DisaggregatedSet) -> None:
    lacking = []
    for permission in driver_permissions(dset):
        denied = []
        for verb in permission.verbs:
            attributes = {
                "namespace": dset.namespace,
                "group": permission.group,
                "resource": permission.resource,
                "verb": verb,
                "name": permission.name,
            }
            review = {"spec": {"resourceAttributes": attributes}}
            if not api.despite_conflicts(partial(api.create, _REVIEWS, "", review))["status"]["allowed"]:
                denied.append(verb)
        lacking += [f"{'/'.join(denied)} {permission.resource}"] if denied else []
    if lacking:
        fix = "ask for a Role like the one that `kubectl lws render --argocd` prints"
        raise ClusterError(f"no permission in the namespace {dset.namespace} to {series(lacking)}; {fix}")


def observe_own(api: Api, dset: DisaggregatedSet, rendered: list[Obj]) -> Snapshot:
    """The set's live state, once it is certain that no one else has it or its names."""
    snapshot = Observer(api, dset.namespace, dset.name).snapshot()
    all_lws = api.items(LWS, dset.namespace)
    owners = (controller_of(obj) or {} for obj in all_lws if labels_of(obj).get(keys.NAME) == dset.name)
    upstream = snapshot.upstream or api.get(SETS, dset.namespace, dset.name, absent=(403, 404))
    if upstream or (
        api.resource(keys.SET_API, keys.SET_KIND) and any(_is_upstream(api, dset, owner) for owner in owners)
    ):
        cause = f"the upstream controller still runs a DisaggregatedSet {dset.name} here"
        raise ClusterError(f"{cause}; delete it with --cascade=orphan first, as docs/migration.md describes")
    _check_names(api, dset, rendered, all_lws)
    return snapshot


def _check_names(api: Api, dset: DisaggregatedSet, rendered: list[Obj], all_lws: list[Obj]) -> None:
    needed: dict[Resource, set[str]] = {}
    for obj in rendered:
        needed.setdefault(resource_of(obj), set()).add(name_of(obj))
    taken: list[Obj | None] = []
    for resource, names in needed.items():
        present = all_lws if resource == LWS else api.items(resource, dset.namespace, (404,))
        taken += [obj for obj in present if name_of(obj) in names]
    taken.append(api.get(CONFIG_MAPS, dset.namespace, keys.state_name(dset.name), absent=(403, 404)))
    taken.append(api.get(LEASES, dset.namespace, keys.base_name(dset.name), absent=(403, 404)))
    for obj in filter(None, taken):
        if not is_ours(obj, dset.name):
            cause = f"{obj['kind']} {name_of(obj)} exists and is not managed by {keys.TOOL}"
            raise ClusterError(f"{cause} for the set {dset.name}; delete it, or rename the set")


def _is_upstream(api: Api, dset: DisaggregatedSet, owner: Obj) -> bool:
    """Whether an LWS's owner is a live DisaggregatedSet of this name. If we may not look, it is."""
    if owner.get("kind") != keys.SET_KIND or owner.get("name") != dset.name:
        return False
    try:
        return api.get(SETS, dset.namespace, dset.name) is not None
    except ApiError:
        return True


def check_rollout(dset: DisaggregatedSet, snapshot: Snapshot) -> list[str]:
    """Refuses a change that no rollout can make, and returns the warnings."""
    fleet = fleet_of(dset, snapshot, snapshot.record())
    cohorts = cohorts_of(dset, fleet)
    refuse(dset, refusals(dset, fleet, cohorts))
    return cautions(cohorts)


def check_gang_api(api: Api, dset: DisaggregatedSet) -> None:
    provider = PROVIDERS.get(dset.options.gang)
    for kind in provider.kinds if provider else ():
        if provider and api.resource(provider.api_version, kind) is None:
            cause = (
                f"gang {dset.options.gang} needs {kind} in {provider.api_version}, "
                "which the cluster does not serve"
            )
            raise ClusterError(f"{cause}; install its CRD or enable the API, or choose another gang")
