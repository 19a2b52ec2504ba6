"""Dry runs before the first write, so that the server cannot refuse one role with another half rolled."""

from functools import partial

from kubectl_lws import keys
from kubectl_lws.cluster.commands.gang_probe import probe_policy
from kubectl_lws.cluster.commands.review import Review
from kubectl_lws.cluster.kube.api import Api
from kubectl_lws.cluster.kube.resources import LWS
from kubectl_lws.model.gangs import PROVIDERS
from kubectl_lws.model.types import DisaggregatedSet
from kubectl_lws.objects import Obj, labels_of, name_of


def check_admission(api: Api, dset: DisaggregatedSet, rendered: list[Obj], review: Review) -> None:
    """`review` has tried the LWS that exist. Of the rest only the first slice is tried, since the others
    differ only in their names."""
    if review.error:
        raise review.error

    def attempt(wanted: Obj) -> None:
        if api.get(LWS, dset.namespace, name_of(wanted)) is None:
            api.create(LWS, dset.namespace, wanted, dry_run=True)

    for wanted in rendered:
        first = wanted["kind"] == keys.LWS_KIND and labels_of(wanted)[keys.SLICE] == "0"
        if first and name_of(wanted) not in review.expected:
            api.despite_conflicts(partial(attempt, wanted))
    if dset.options.gang in PROVIDERS:
        probe_policy(api, dset)
