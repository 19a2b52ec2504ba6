"""Runs a command on several sets: side by side, and in waves."""

import threading
from collections.abc import Callable, Mapping

from kubectl_lws.cluster.clock import in_background
from kubectl_lws.cluster.commands.release import Invocation
from kubectl_lws.cluster.driver.loop import unexpected
from kubectl_lws.cluster.kube.api import Api
from kubectl_lws.cluster.kube.errors import Interrupted
from kubectl_lws.cluster.kube.resources import Key
from kubectl_lws.errors import ClusterError
from kubectl_lws.text import count, series, titles


def run_together(api: Api, jobs: Mapping[Key, Callable[[], str]], run: Invocation) -> list[str]:
    """Returns each set's closing line. The others may take hours, so a failure is also told at once."""
    names = {in_background(api.clock, job): run.title(key) for key, job in jobs.items()}
    ended, running = threading.Event(), set(names)
    for future in running:
        future.add_done_callback(lambda future: ended.set())
    while running:
        api.clock.wait(threading.TIMEOUT_MAX, until=ended)
        ended.clear()
        done = {future for future in running if future.done()}
        running -= done
        for future in done if running else ():
            if (error := future.exception()) and not isinstance(error, Interrupted):
                cause = error if isinstance(error, ClusterError) else unexpected(error)
                run.say(f"error: {names[future]}: {cause}. The other sets go on")
    errors = {name: error for future, name in names.items() if (error := future.exception())}
    if others := [error for error in errors.values() if not isinstance(error, ClusterError)]:
        raise next((error for error in others if not isinstance(error, Interrupted)), others[0])
    if errors:
        raise ClusterError(*(f"{name}: {error}" for name, error in errors.items()))
    return [f"{name}: {future.result()}" for future, name in names.items()]


def in_waves(
    sets: list[Key], most: int | None, roll: Callable[[list[Key]], None], say: Callable[[str], None]
) -> None:
    """A wave starts once every set of the one before it has succeeded."""
    size, title = most or max(len(sets), 1), titles(sets)
    starts = range(0, max(len(sets), 1), size)
    for number, start in enumerate(starts, 1):
        wave, later = sets[start : start + size], sets[start + size :]
        if len(starts) > 1:
            say(f"Wave {number} of {len(starts)}: {series(map(title, wave))}")
        try:
            roll(wave)
        except ClusterError as error:
            if not later:
                raise
            skipped = (
                f"the failure keeps {count(len(later), 'set')} from starting: {series(map(title, later))}"
            )
            raise ClusterError(*error.args, skipped) from None
