"""Searches every plan for a small fleet. It shares no code with the planner.

A state has each role's old and new groups, all Ready. A step removes and issues groups, in one start-up.
"""

from fractions import Fraction
from itertools import product
from math import ceil


def fewest_startups(shape, in_place, weights=None, spare=0, *, only_budgets=False):
    """None if no plan finishes. `shape` has each role's size, maxSurge and maxUnavailable, and `weights` the
    GPUs of one of its groups, without which there is room for all.

    With `only_budgets`, a plan may ignore lockstep and pipelining, and may take new groups back.
    """
    sizes = [size for size, _, _ in shape]
    window = Fraction(1, min(sizes))

    def options(size, surge, unavailable, old, new):
        allowance = ceil(Fraction(size * (surge + unavailable), max(sizes)))
        for o, n in product(range(old + 1), range(size + surge * in_place + 1)):
            # In place, new groups lie on top of the old ones, and each old one below them starts another.
            fresh = n - new if not (in_place and new) else max(n - new, old - o)
            kept = n - max(0, fresh)
            paced = only_budgets or (kept == new and (not o or fresh <= allowance))
            if o + n <= size + surge and kept >= 0 and paced:
                yield o, n, kept

    def steps(state):
        serving = all(new for _, new in state)
        for after in product(*(options(*role, *groups) for role, groups in zip(shape, state, strict=True))):
            olds, news, kept = zip(*after, strict=True)
            sides = (
                [Fraction(o, size) for o, size in zip(olds, sizes, strict=True)],
                [min(1, Fraction(n, size)) for n, size in zip(news, sizes, strict=True)],
            )
            together = len(set(map(bool, olds))) == 1 and all(
                max(side) - min(side) <= window for side in sides
            )
            available = all(
                o * all(olds) + k * (serving and all(kept)) >= size - unavailable
                for (size, _, unavailable), o, k in zip(shape, olds, kept, strict=True)
            )
            extra = (
                w * (o + n - size) for w, o, n, size in zip(weights or (), olds, news, sizes, strict=False)
            )
            if (together or only_budgets) and available and sum(extra) <= spare:
                yield tuple(zip(olds, news, strict=True))

    def finished(state):
        return all(
            new >= size and not (in_place and old) for size, (old, new) in zip(sizes, state, strict=True)
        )

    frontier = seen = {tuple((size, 0) for size in sizes)}
    startups = 0
    while frontier and not any(map(finished, frontier)):
        frontier = {after for state in frontier for after in steps(state)} - seen
        seen, startups = seen | frontier, startups + 1
    return startups if frontier else None
