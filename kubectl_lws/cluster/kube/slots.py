"""A semaphore that serves its waiters in order.

`threading.Semaphore` lets a thread that has just released it take it again. With hundreds of sets, some
requests would then wait until they time out, while the server is answering the others.
"""

import threading
from collections import deque


class Slots:
    def __init__(self, free: int) -> None:
        self._free, self._lock = free, threading.Lock()
        self._waiting: deque[threading.Event] = deque()

    def acquire(self, timeout: float) -> bool:
        with self._lock:
            if self._free:
                self._free -= 1
                return True
            self._waiting.append(turn := threading.Event())
        turn.wait(timeout)
        with self._lock:
            if not turn.is_set():
                self._waiting.remove(turn)
            return turn.is_set()

    def release(self) -> None:
        with self._lock:
            if self._waiting:
                self._waiting.popleft().set()
            else:
                self._free += 1
