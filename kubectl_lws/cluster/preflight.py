"""Everything that can be found out before the first write."""

from functools import partial

from kubectl_lws import keys
from kubectl_lws.cluster.census import fleet_of
from kubectl_lws.cluster.drift import spec_differs
from kubectl_lws.cluster.gangs import resource_of
from kubectl_lws.cluster.kube.api import (
    CONFIG_MAPS,
    LEASES,
    LWS,
    PODS,
    SETS,
    Api,
    ApiError,
    Resource,
    despite_conflicts,
)
from kubectl_lws.cluster.live import LiveLws, controller_of, is_ours
from kubectl_lws.cluster.observer import Observer, Snapshot
from kubectl_lws.cluster.writes import LwsWriter
from kubectl_lws.errors import ClusterError
from kubectl_lws.model.gangs import JOIN_PATHS, PROVIDERS
from kubectl_lws.model.types import DisaggregatedSet
from kubectl_lws.objects import Obj, dig, labels_of, manifest, name_of
from kubectl_lws.render.hook import RESTRICTED_CONTAINER, RESTRICTED_POD
from kubectl_lws.render.permissions import driver_permissions
from kubectl_lws.rollout.cohorts import cohorts_of
from kubectl_lws.rollout.obstacles import cautions, refusals
from kubectl_lws.rollout.outlook import refuse
from kubectl_lws.text import series

_REVIEWS = Resource("authorization.k8s.io/v1", "selfsubjectaccessreviews", namespaced=False)


def check_permissions(api: Api, dset: DisaggregatedSet) -> None:
    lacking = []
    for group, resource, verbs, name in driver_permissions(dset):
        denied = []
        for verb in verbs:
            attributes = {
                "namespace": dset.namespace,
                "group": group,
                "resource": resource,
                "verb": verb,
                "name": name,
            }
            review = {"spec": {"resourceAttributes": attributes}}
            if not despite_conflicts(partial(api.create, _REVIEWS, "", review))["status"]["allowed"]:
                denied.append(verb)
        lacking += [f"{'/'.join(denied)} {resource}"] if denied else []
    if lacking:
        fix = "ask for a Role like the one that `kubectl lws render --argocd` prints"
        raise ClusterError(f"no permission in the namespace {dset.namespace} to {series(lacking)}; {fix}")


def observe_own(api: Api, dset: DisaggregatedSet, rendered: list[Obj]) -> Snapshot:
    """The set's live state, once it is certain that no one else has it or its names."""
    snapshot = Observer(api, dset.namespace, dset.name).snapshot()
    present = {LWS: api.items(LWS, dset.namespace)}
    owners = (controller_of(obj) or {} for obj in present[LWS] if labels_of(obj).get(keys.NAME) == dset.name)
    upstream = snapshot.upstream or api.get(SETS, dset.namespace, dset.name, absent=(403, 404))
    if upstream or (
        api.resource(keys.SET_API, keys.SET_KIND) and any(_is_upstream(api, dset, owner) for owner in owners)
    ):
        cause = f"the upstream controller still runs a DisaggregatedSet {dset.name} here"
        raise ClusterError(f"{cause}; delete it with --cascade=orphan first, as docs/migration.md describes")
    needed = {(resource_of(obj), name_of(obj)) for obj in rendered}
    for resource in {resource for resource, _ in needed} - {LWS}:
        present[resource] = api.items(resource, dset.namespace, (404,))
    for resource, name in ((CONFIG_MAPS, keys.state_name(dset.name)), (LEASES, keys.base_name(dset.name))):
        needed.add((resource, name))
        present[resource] = (
            [obj] if (obj := api.get(resource, dset.namespace, name, absent=(403, 404))) else []
        )
    for resource, objects in present.items():
        for obj in objects:
            if (resource, name_of(obj)) in needed and not is_ours(obj, dset.name):
                cause = (
                    f"{obj['kind']} {name_of(obj)} exists and is not "
                    f"managed by {keys.TOOL} for the set {dset.name}"
                )
                raise ClusterError(f"{cause}; delete it, or rename the set")
    return snapshot


def _is_upstream(api: Api, dset: DisaggregatedSet, owner: Obj) -> bool:
    """Where we may not read the DisaggregatedSet itself, an LWS's owner still gives it away."""
    if (owner.get("kind"), owner.get("name")) != (keys.SET_KIND, dset.name):
        return False
    try:
        return api.get(SETS, dset.namespace, dset.name) is not None
    except ApiError:
        return True


def check_rollout(dset: DisaggregatedSet, snapshot: Snapshot) -> list[str]:
    """Returns the warnings."""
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


def check_admission(api: Api, dset: DisaggregatedSet, rendered: list[Obj]) -> None:
    """Dry runs, so that one role's refusal cannot leave another half rolled. Slices differ only in names."""
    writer = LwsWriter(api, dset, None, lambda obj: None)

    def attempt(wanted: Obj) -> None:
        live = api.get(LWS, dset.namespace, name_of(wanted))
        if live is None:
            api.create(LWS, dset.namespace, wanted, dry_run=True)
        elif spec_differs(live, wanted):
            writer.patch(LiveLws(live, None, []), wanted["spec"], rendered=wanted, dry_run=True)

    for wanted in rendered:
        if wanted["kind"] == keys.LWS_KIND and labels_of(wanted)[keys.SLICE] == "0":
            despite_conflicts(partial(attempt, wanted))
    if dset.options.gang in PROVIDERS:
        _probe_policy(api, dset)


def _probe_policy(api: Api, dset: DisaggregatedSet) -> None:
    """A namespaced Role cannot read the policy, so see what it does to a pod."""
    family, name, key = PROVIDERS[dset.options.gang].family, f"{keys.base_name(dset.name)}-0", "00000"
    own = dset.roles[0].template["workerTemplate"]["spec"]["containers"][0]
    small = {"cpu": "1m", "memory": "16Mi"}
    container = {
        "name": "probe",
        "image": own.get("image") or "none",
        "resources": {"requests": small, "limits": small},
        "securityContext": RESTRICTED_CONTAINER,
    }
    pod = manifest("v1", "Pod", name, dset.namespace, {keys.GANG: family, keys.GANG_KEY: key})
    pod["spec"] = {"containers": [container], "securityContext": RESTRICTED_POD}
    try:
        admitted = despite_conflicts(lambda: api.create(PODS, dset.namespace, pod, dry_run=True))
    except ApiError as error:
        raise ClusterError(f"cannot probe the gang policy with a dry-run pod: {error}") from None
    if dig(admitted, *JOIN_PATHS[family]) != f"{name}-{key}":
        gate = ", and enable the GenericWorkload feature gate" * (family == "kubernetes")
        fix = f"run `kubectl lws install gang-policy | kubectl apply -f -` once as a cluster admin{gate}"
        raise ClusterError(f"the gang policy is not in effect, so pods would join no PodGroup; {fix}")
