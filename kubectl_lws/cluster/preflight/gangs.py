"""Whether the cluster can gang-schedule the set: it needs the provider's API, and our policy."""

from kubectl_lws import keys
from kubectl_lws.cluster.kube.api import Api
from kubectl_lws.cluster.kube.errors import ApiError
from kubectl_lws.cluster.kube.resources import PODS
from kubectl_lws.errors import ClusterError
from kubectl_lws.model.gangs import JOIN_PATHS, PROVIDERS
from kubectl_lws.model.types import DisaggregatedSet
from kubectl_lws.objects import Obj, dig, manifest, name_of, without
from kubectl_lws.render.job import RESTRICTED_CONTAINER, RESTRICTED_POD
from kubectl_lws.render.policies import GANG_POLICY_NAME

_KEY = "00000"
# Phrases in the refusals of a ResourceQuota and a LimitRange. Both run after the policy.
_LIMITS = (" quota: ", " per Container ", " per Pod ")


def check_gang_api(api: Api, dset: DisaggregatedSet) -> None:
    if (provider := PROVIDERS.get(dset.options.gang)) is None:
        return
    for kind in provider.kinds:
        if api.resource(provider.api_version, kind) is None:
            cause = (
                f"gang {dset.options.gang} needs {kind} in {provider.api_version}, "
                "which the cluster does not serve"
            )
            raise ClusterError(f"{cause}; install its CRD or enable the API, or choose another gang")


def check_gang_policy(api: Api, dset: DisaggregatedSet) -> None:
    """Dry-runs a pod to see whether the policy acts on it, since a namespaced Role cannot read the policy."""
    if dset.options.gang not in PROVIDERS:
        return
    family = PROVIDERS[dset.options.gang].family
    pod = _probe_pod(dset, family)
    try:
        admitted = api.despite_conflicts(lambda: api.create(PODS, dset.namespace, pod, dry_run=True))
        in_effect = dig(admitted, *JOIN_PATHS[family]) == f"{name_of(pod)}-{_KEY}"
    except ApiError as error:
        in_effect = error.status == 403 and _policy_refuses_unnamed(api, dset.namespace, pod)
        if not in_effect and not any(words in str(error) for words in _LIMITS):
            raise ClusterError(f"cannot probe the gang policy with a dry-run pod: {error}") from None
    if not in_effect:
        gate = ", and enable the GenericWorkload feature gate" if family == "kubernetes" else ""
        fix = f"run `kubectl lws install gang-policy | kubectl apply -f -` once as a cluster admin{gate}"
        raise ClusterError(f"the gang policy is not in effect, so pods would join no PodGroup; {fix}")


def _policy_refuses_unnamed(api: Api, namespace: str, pod: Obj) -> bool:
    """A full quota refuses every pod, even in a dry run. But the policy runs first, and fails on a pod that
    has no name yet, with an error that names the policy."""
    metadata = {**without(pod["metadata"], "name"), "generateName": f"{name_of(pod)}-"}
    try:
        api.create(PODS, namespace, {**pod, "metadata": metadata}, dry_run=True)
    except ApiError as error:
        return GANG_POLICY_NAME in str(error)
    return False


def _probe_pod(dset: DisaggregatedSet, family: str) -> Obj:
    """It has a role's resource requests, so that it passes any LimitRange that the role's pods pass."""
    own = dset.roles[0].template["workerTemplate"]["spec"]
    containers = [
        {
            "name": f"probe-{index}",
            "image": container.get("image") or "none",
            "resources": without(container.get("resources") or {}, "claims"),
            "securityContext": RESTRICTED_CONTAINER,
        }
        for index, container in enumerate(own["containers"])
    ]
    labels = {keys.GANG: family, keys.GANG_KEY: _KEY}
    pod = manifest("v1", "Pod", f"{keys.base_name(dset.name)}-0", dset.namespace, labels)
    return {**pod, "spec": {"containers": containers, "securityContext": RESTRICTED_POD}}
