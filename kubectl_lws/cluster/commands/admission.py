"""Dry runs before the first write, so that the server cannot refuse one role with another half rolled."""

from functools import partial

from kubectl_lws import keys
from kubectl_lws.cluster.commands.gang_probe import probe_policy
from kubectl_lws.cluster.kube.api import Api
from kubectl_lws.cluster.kube.resources import LWS
from kubectl_lws.cluster.observe.drift import spec_differs
from kubectl_lws.cluster.observe.lws import LiveLws
from kubectl_lws.cluster.write.lws import LwsWriter, change_of
from kubectl_lws.model.gangs import PROVIDERS
from kubectl_lws.model.types import DisaggregatedSet
from kubectl_lws.objects import Obj, labels_of, name_of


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
        probe_policy(api, dset)
