from kubectl_lws.cluster.driver.turns import Turns
from kubectl_lws.cluster.kube.resources import Key
from kubectl_lws.cluster.status.outcome import Outcome, Reason

ONE, TWO, THREE = (Key(namespace="test", name=name) for name in ("one", "two", "three"))
SHORT, STARTING = Outcome(reason=Reason.SHORT_OF_ROOM), Outcome(reason=Reason.STARTING)


def all_short():
    turns = Turns(dict.fromkeys((ONE, TWO), 0))
    for key in (TWO, ONE):
        turns.report(key, SHORT, 0)
    return turns


def yielding(turns):
    return [key.name for key in (ONE, TWO) if turns.of(key).yielding]


def test_spare_gpus_go_to_the_sets_in_order():
    turns = Turns({ONE: 8, TWO: 16, THREE: 8})
    assert [turns.of(key).spare_taken for key in (ONE, TWO, THREE)] == [0, 8, 24]
    turns.leave(ONE)
    assert [turns.of(key).spare_taken for key in (TWO, THREE)] == [0, 16]


def test_the_first_keeps_its_turn_for_as_long_as_it_gets_on():
    turns = all_short()
    turns.report(ONE, STARTING, 3600)
    assert yielding(turns) == ["two"]
    turns.leave(ONE)
    assert not turns.of(TWO).yielding


def test_a_set_that_would_not_fit_anyway_loses_its_turn_and_each_gets_only_one():
    turns = all_short()
    turns.report(ONE, SHORT, 60)
    assert yielding(turns) == ["one"]
    turns.report(TWO, SHORT, 120)
    assert yielding(turns) == []


def test_a_pause_ends_a_turn():
    turns = all_short()
    turns.report(ONE, Outcome(reason=Reason.PAUSED_AT_STEP), 1)
    assert yielding(turns) == []
