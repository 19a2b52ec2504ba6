"""Searches every plan for a small fleet. It shares no code with the planner.

A state has each role's old and new groups, all Ready. A step removes and issues groups, in one start-up.
"""

from fractions import Fraction
from functools import cache
from itertools import product
from math import ceil
from operator import mul


def sumprod(groups, weights):
    return sum(map(mul, groups, weights))


@cache
def _in_window(groups, sizes):
    shares = [min(1, Fraction(n, size)) for n, size in zip(groups, sizes, strict=True)]
    return max(shares) - min(shares) <= Fraction(1, min(sizes))


def fewest_startups(shape, in_place, weights=None, spare=0, *, only_budgets=False, before=None):
    """None if no plan finishes. `shape` has each role's size, maxSurge and maxUnavailable, and `weights` the
    GPUs of one of its groups, without which there is room for all.

    With `only_budgets`, a plan may ignore lockstep and pipelining, and may take new groups back. `before` has
    each role's old size and weight where those differ, and `spare` is then beyond the larger fleet.
    """
    sizes = tuple(size for size, _, _ in shape)
    weights = weights or [0] * len(sizes)
    initials, old_weights = zip(*(before or zip(sizes, weights, strict=True)), strict=True)
    room = spare + max(sumprod(sizes, weights), sumprod(initials, old_weights))

    @cache
    def options(index, old, new):
        target, surge, unavailable = shape[index]
        size, found = max(target, initials[index]), []
        allowance = ceil(Fraction(size * (surge + unavailable), max(*sizes, *initials)))
        for o, n in product(range(old + 1), range((size + surge if in_place else target) + 1)):
            # In place, new groups lie on top of the old ones, and each old one below them starts another.
            fresh = n - new if not (in_place and new) else max(n - new, old - o)
            kept = n - max(0, fresh)
            paced = only_budgets or (kept == new and (not o or fresh <= allowance))
            if o + n <= size + surge and kept >= 0 and paced:
                found.append((o, n, kept))
        return found

    def steps(state):
        serving = all(new for _, new in state)
        for after in product(*(options(index, *groups) for index, groups in enumerate(state))):
            olds, news, kept = zip(*after, strict=True)
            together = any(olds) == all(olds) and _in_window(olds, initials) and _in_window(news, sizes)
            if not (together or only_budgets) or sumprod(olds, old_weights) + sumprod(news, weights) > room:
                continue
            if all(
                o * all(olds) + k * (serving and all(kept)) >= min(size, initial) - unavailable
                for (size, _, unavailable), initial, o, k in zip(shape, initials, olds, kept, strict=True)
            ):
                yield tuple(zip(olds, news, strict=True))

    def finished(state):
        return all(
            new >= size and not (in_place and old) for size, (old, new) in zip(sizes, state, strict=True)
        )

    frontier = seen = {tuple((size, 0) for size in initials)}
    startups = 0
    while frontier and not any(map(finished, frontier)):
        frontier = {after for state in frontier for after in steps(state)} - seen
        seen, startups = seen | frontier, startups + 1
    return startups if frontier else None
