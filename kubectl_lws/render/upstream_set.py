"""Keeps Argo CD from pruning a DisaggregatedSet that the upstream controller runs, and its fleet with it.

Argo CD prunes what a render lacks, before any Job runs. It neither prunes nor applies what it is to skip.
"""

from collections.abc import Sequence

from kubectl_lws import keys
from kubectl_lws.model.types import DisaggregatedSet
from kubectl_lws.objects import Obj
from kubectl_lws.render.background import skipped


def skipped_sets(sets: list[DisaggregatedSet], served: Sequence[str]) -> list[Obj]:
    """Also those that are not imported, since an app may opt in before the import is committed."""
    return [
        skipped(dset.resolved()[0])
        for dset in sets
        if not dset.was_plain and (keys.SET_API in served if served else dset.imported)
    ]
