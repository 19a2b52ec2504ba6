"""Gathers the advice on an input. Every command that shows advice starts here."""

from collections.abc import Iterable, Sequence

from kubectl_lws.manifests.document import Document
from kubectl_lws.manifests.findings import Advice
from kubectl_lws.model.types import DisaggregatedSet


def advise(
    sets: Sequence[DisaggregatedSet], documents: Iterable[Document], from_sources: Iterable[Advice] = ()
) -> list[Advice]:
    """Everything that `ignore-advice` does not silence.

    `documents` are the rest of the input, such as the router's configuration. `from_sources` was found
    while the input was built, and is about all of its sets.
    """
    return [each for each in from_sources if not sets or not all(ignores(dset, each.name) for dset in sets)]


def ignores(dset: DisaggregatedSet, name: str) -> bool:
    return name in dset.options.ignore_advice
