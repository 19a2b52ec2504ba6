"""Shares room between the sets of one `apply`, whose drivers run side by side.

Two sets that each need two spare groups can end up with one each. So of the sets that are short of room, one
has the turn, and the others withdraw what they have started until it has finished.
"""

import threading
from collections.abc import Mapping

from kubectl_lws.cluster.kube.resources import Key
from kubectl_lws.cluster.observe.memory import Turn
from kubectl_lws.cluster.state.record import Phase
from kubectl_lws.cluster.status.outcome import Outcome, Reason

# A set that is still short this long after the others gave way would not fit anyway, and loses its turn.
_TURN_SECONDS = 45


class Turns:
    def __init__(self, spare: Mapping[Key, int]) -> None:
        """`spare` has every set in the order of the input, with the part of `spare-gpus` that it will use."""
        self._spare, self._lock = dict(spare), threading.Lock()
        self._short: set[Key] = set()
        self._had_a_turn: set[Key] = set()
        self._holder: Key | None = None
        self._last_progress = 0.0

    def of(self, key: Key) -> Turn:
        with self._lock:
            keys = list(self._spare)
            taken = sum(self._spare[earlier] for earlier in keys[: keys.index(key)])
            return Turn(spare_taken=taken, yielding=key in self._short and self._holder not in (None, key))

    def report(self, key: Key, outcome: Outcome, now: float) -> None:
        paused = outcome.meaning.phase == Phase.PAUSED
        with self._lock:
            if outcome.reason is Reason.SHORT_OF_ROOM:
                self._short.add(key)
            elif outcome.reason is Reason.STARTING or paused:
                self._short.discard(key)
            if key == self._holder:
                if key not in self._short:
                    self._last_progress = now
                if paused or now - self._last_progress > _TURN_SECONDS:
                    self._holder = None
            if self._holder is None and len(self._short) > 1:
                waiting = (each for each in self._spare if each in self._short - self._had_a_turn)
                self._holder, self._last_progress = next(waiting, None), now
                self._had_a_turn.update(filter(None, [self._holder]))

    def leave(self, key: Key) -> None:
        """The set's driver has ended, which may have freed room for all."""
        with self._lock:
            del self._spare[key]
            self._short.discard(key)
            self._had_a_turn.clear()
            self._holder = None if self._holder == key else self._holder
