"""Counts of groups, pods and accelerators, as `plan` and `diff` show them."""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from kubectl_lws.model.resources import accelerators
from kubectl_lws.model.types import group_size
from kubectl_lws.objects import Obj
from kubectl_lws.text import count, series


class Footprint(NamedTuple):
    groups: int
    pods: int
    # By resource name. None where DRA claims hide the number.
    accelerators: dict[str, int] | None

    def times(self, factor: int) -> "Footprint":
        if not factor:
            return Footprint(groups=0, pods=0, accelerators={})
        devices = self.accelerators and {name: number * factor for name, number in self.accelerators.items()}
        return Footprint(groups=self.groups * factor, pods=self.pods * factor, accelerators=devices)


def footprint(spec: Obj, groups: int = 1) -> Footprint:
    """Of so many groups of an LWS spec."""
    return Footprint(groups=1, pods=group_size(spec), accelerators=accelerators(spec)).times(groups)


def together(parts: Iterable[Footprint]) -> Footprint:
    devices: Counter[str] = Counter()
    groups, pods, known = 0, 0, True
    for part in parts:
        groups, pods, known = groups + part.groups, pods + part.pods, known and part.accelerators is not None
        if part.accelerators:
            devices.update(part.accelerators)
    return Footprint(groups=groups, pods=pods, accelerators=dict(devices) if known else None)


def highest(moments: list[Footprint]) -> Footprint:
    """Each figure at its own highest."""
    devices: Counter[str] = Counter()
    for moment in moments:
        devices |= Counter(moment.accelerators)
    return Footprint(
        groups=max(moment.groups for moment in moments),
        pods=max(moment.pods for moment in moments),
        accelerators=None if any(m.accelerators is None for m in moments) else dict(sorted(devices.items())),
    )


def _noun(resource: str) -> str:
    return next((word.upper() for word in ("gpu", "tpu") if word in resource.lower()), "accelerator")


def accelerator_noun(size: Footprint) -> str:
    nouns = set(map(_noun, size.accelerators or ()))
    return nouns.pop() if len(nouns) == 1 else "accelerator"


def accelerator_words(size: Footprint) -> str:
    """As in "96 GPUs", or empty where there are none."""
    if size.accelerators is None:
        return "GPUs unknown (DRA claims)"
    totals: Counter[str] = Counter()
    for name, number in size.accelerators.items():
        totals[_noun(name)] += number
    return series(count(number, noun) for noun, number in totals.items())


def size_words(size: Footprint) -> str:
    return ", ".join(filter(None, (count(size.groups, "group"), accelerator_words(size))))
