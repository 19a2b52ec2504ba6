"""A set together with the objects that it renders to: where its rollout must end."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from kubectl_lws import keys
from kubectl_lws.cluster.observe.expected import expected
from kubectl_lws.cluster.observe.lws import LiveLws
from kubectl_lws.cluster.state.edits import rolling_out
from kubectl_lws.cluster.state.record import Phase, Rejection
from kubectl_lws.model.types import DisaggregatedSet
from kubectl_lws.objects import Obj, name_of


class RenderedSet(NamedTuple):
    dset: DisaggregatedSet
    # By name.
    lws: dict[str, Obj]
    pod_groups: list[Obj]
    # The owner reference for whatever the driver makes or keeps that is not in the render.
    owner: Obj | None
    # By role, what the server made of the render in dry runs.
    answers: Mapping[str, Sequence[Obj]] = {}
    # The LWS whose pods any write would restart, because a webhook would change their template.
    spared: frozenset[str] = frozenset()
    # The old LWS of which that is true. They must shrink all the same, so a partition holds their groups.
    rewritten: frozenset[str] = frozenset()
    # The release that this is the way back from.
    rejection: Rejection | None = None
    # Whether the way back can take smaller sizes, if these do not fit.
    can_shrink: bool = False

    def expected(self, live: LiveLws) -> Obj:
        """The render of that LWS, with what the server has put into it."""
        return expected(self.lws[live.name], live.obj, self.answers.get(live.role, ()))

    @property
    def progressing(self) -> dict[str, str]:
        """Annotations for every write that moves an LWS, so that it never looks finished half way."""
        return {keys.PHASE: Phase.PROGRESSING, keys.MESSAGE: rolling_out(self.dset)}


def without_spare_limit(dset: DisaggregatedSet) -> DisaggregatedSet:
    return dset._replace(options=dset.options._replace(spare_gpus=None))


def rendered_set(dset: DisaggregatedSet, objects: list[Obj], owner: Obj | None = None) -> RenderedSet:
    return RenderedSet(
        dset=dset,
        lws={name_of(obj): obj for obj in objects if obj["kind"] == keys.LWS_KIND},
        pod_groups=[obj for obj in objects if obj["kind"] != keys.LWS_KIND],
        owner=owner,
    )
