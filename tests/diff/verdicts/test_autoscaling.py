import pytest

from kubectl_lws.diff.verdicts.autoscaling import bound_changes
from tests.support import hpa, pair, parsed


@pytest.mark.parametrize("old", [parsed(pair(None), hpa(most=9)), None], ids=["recorded", "plain apply"])
def test_a_live_size_says_what_new_bounds_do(old):
    new = parsed(pair(None), hpa(fewest=3, most=5))
    moves = {size: bound_changes(old, new, {"prefill": size}).resizing for size in (2, 4, 8)}
    assert {size: [move.partition(":")[0] for move in found] for size, found in moves.items()} == {
        2: ["adds 1 group of prefill"],
        4: [],
        8: ["removes 3 groups of prefill"],
    }
