"""Dry runs before the first write, so that the server cannot refuse one role with another half rolled."""

from functools import partial

from kubectl_lws import keys
from kubectl_lws.cluster.kube.api import Api
from kubectl_lws.cluster.kube.errors import ApiError
from kubectl_lws.cluster.kube.resources import LWS, PODS
from kubectl_lws.cluster.observe.drift import spec_differs
from kubectl_lws.cluster.observe.lws import LiveLws
from kubectl_lws.cluster.write.lws import LwsWriter, change_of
from kubectl_lws.errors import ClusterError
from kubectl_lws.model.gangs import JOIN_PATHS, PROVIDERS
from kubectl_lws.model.types import DisaggregatedSet
from kubectl_lws.objects import Obj, dig, labels_of, manifest, name_of
from kubectl_lws.render.hook import RESTRICTED_CONTAINER, RESTRICTED_POD


def check_admission(api: Api, dset: DisaggregatedSet, rendered: list[Obj]) -> None:
    """Only the first slice is tried, since the others differ only in their names."""
    writer = LwsWriter(api, dset.namespace)

    def attempt(wanted: Obj) -> None:
        live = api.get(LWS, dset.namespace, name_of(wanted))
        if live is None:
            api.create(LWS, dset.namespace, wanted, dry_run=True)
        elif spec_differs(live, wanted):
            lws = LiveLws(live, None, [])
            writer.patch(lws, change_of(lws, spec=wanted["spec"], rendered=wanted), dry_run=True)

    for wanted in rendered:
        if wanted["kind"] == keys.LWS_KIND and labels_of(wanted)[keys.SLICE] == "0":
            api.despite_conflicts(partial(attempt, wanted))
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
        admitted = api.despite_conflicts(lambda: api.create(PODS, dset.namespace, pod, dry_run=True))
    except ApiError as error:
        raise ClusterError(f"cannot probe the gang policy with a dry-run pod: {error}") from None
    if dig(admitted, *JOIN_PATHS[family]) != f"{name}-{key}":
        gate = ", and enable the GenericWorkload feature gate" * (family == "kubernetes")
        fix = f"run `kubectl lws install gang-policy | kubectl apply -f -` once as a cluster admin{gate}"
        raise ClusterError(f"the gang policy is not in effect, so pods would join no PodGroup; {fix}")
