"""Picks out the objects of an input that no set rendered."""

from kubectl_lws.model.types import DisaggregatedSet
from kubectl_lws.objects import Obj
from kubectl_lws.render.core import Rendering


def autoscalers_of(rendering: Rendering, dset: DisaggregatedSet) -> list[Obj]:
    """Already pointed at the set's LWS."""
    return [item.obj for item in rendering.items if item.dset is dset and item.document is not dset.document]


def other_objects(rendering: Rendering) -> list[Obj]:
    """Those that belong to no set."""
    return [item.obj for item in rendering.items if item.dset is None]
