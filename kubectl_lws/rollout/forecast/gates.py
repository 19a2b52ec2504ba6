"""Where a release's checks fall among the steps of a plan, and the time that its gates add."""

from collections.abc import Sequence
from typing import NamedTuple

from kubectl_lws.model.checks.check import Check
from kubectl_lws.model.gates import END, PIN, share_name
from kubectl_lws.model.options import ROLLBACK, Options
from kubectl_lws.objects import Obj
from kubectl_lws.rollout.forecast.simulation import Round
from kubectl_lws.text import count, duration, series


class Stop(NamedTuple):
    # The step whose groups are judged.
    step: int
    name: str
    checks: tuple[Check, ...]

    @property
    def seconds(self) -> float:
        """Checks run side by side."""
        return max(check.least_seconds for check in self.checks)


class Gates(NamedTuple):
    stops: tuple[Stop, ...] = ()
    # For one start-up, and how many start-ups there are.
    min_ready: float = 0
    startups: int = 0
    pause_seconds: float = 0
    rolls_back: bool = False

    @property
    def seconds(self) -> float:
        """The least that they add to the start-ups."""
        return sum(stop.seconds for stop in self.stops) + self.min_ready * self.startups + self.pause_seconds


def gates_of(options: Options, rounds: Sequence[Round]) -> Gates:
    stops = [
        _stop(options, number, share_name(each.share), each)
        for number, each in enumerate(rounds)
        if each.share and _has_new(each)
    ]
    last = rounds[-1]
    if _has_old(rounds[0]) and _has_new(last) and len(rounds) > 1:
        stops.append(_stop(options, len(rounds) - 1, PIN if _has_old(last) else END, last))
    return Gates(
        stops=tuple(stop for stop in stops if stop.checks),
        min_ready=options.min_ready,
        startups=sum(each.starts for each in rounds[1:]),
        pause_seconds=sum(pause.seconds or 0 for each in rounds for pause in each.pauses),
        rolls_back=options.on_failure == ROLLBACK and _has_old(rounds[0]),
    )


def _stop(options: Options, step: int, name: str, now: Round) -> Stop:
    checks = tuple(check for check in options.checks if _has_old(now) or not check.compares)
    return Stop(step=step, name=name, checks=checks)


def _has_old(now: Round) -> bool:
    return any(state.order for state in now.states)


def _has_new(now: Round) -> bool:
    return any(role.new for state in now.states for role in state.roles)


def stop_words(stop: Stop) -> str:
    time = f" (at least {duration(stop.seconds)})" if stop.seconds else ""
    return f"checks at {_where(stop)}: {series(check.name for check in stop.checks)}{time}"


def _where(stop: Stop) -> str:
    return stop.name if stop.name.endswith("%") else f"the {stop.name}"


def gate_words(gates: Gates) -> str:
    """One line that sums them up, or nothing if the rollout has none."""
    parts = []
    if gates.stops:
        parts.append(f"checks at {series(map(_where, gates.stops))}")
    if gates.min_ready and gates.startups:
        parts.append(f"min-ready {duration(gates.min_ready)} on {count(gates.startups, 'start-up')}")
    if parts and gates.pause_seconds:
        parts.append(f"pauses of {duration(gates.pause_seconds)}")
    if parts and gates.seconds:
        parts.append(f"they add at least {duration(gates.seconds)}")
    if gates.rolls_back:
        parts.append("a failure rolls back")
    return "; ".join(parts)


def gates_json(gates: Gates) -> Obj:
    stops = [
        {
            "afterStep": stop.step,
            "at": stop.name,
            "checks": [check.name for check in stop.checks],
            "seconds": stop.seconds,
        }
        for stop in gates.stops
    ]
    return {"stops": stops, "addedSeconds": gates.seconds, "rollsBack": gates.rolls_back}
