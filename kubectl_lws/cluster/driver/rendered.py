"""A set together with the objects that it renders to: where its rollout must end."""

from typing import NamedTuple

from kubectl_lws import keys
from kubectl_lws.cluster.state.edits import rolling_out
from kubectl_lws.cluster.state.record import Phase
from kubectl_lws.model.types import DisaggregatedSet
from kubectl_lws.objects import Obj, name_of


class RenderedSet(NamedTuple):
    dset: DisaggregatedSet
    # By name.
    lws: dict[str, Obj]
    pod_groups: list[Obj]
    # The owner reference for whatever the driver makes or keeps that is not in the render.
    owner: Obj | None

    @property
    def progressing(self) -> dict[str, str]:
        """Annotations for every write that moves an LWS, so that it never looks finished half way."""
        return {keys.PHASE: Phase.PROGRESSING, keys.MESSAGE: rolling_out(self.dset)}


def rendered_set(dset: DisaggregatedSet, objects: list[Obj], owner: Obj | None = None) -> RenderedSet:
    return RenderedSet(
        dset=dset,
        lws={name_of(obj): obj for obj in objects if obj["kind"] == keys.LWS_KIND},
        pod_groups=[obj for obj in objects if obj["kind"] != keys.LWS_KIND],
        owner=owner,
    )
