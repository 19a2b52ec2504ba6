"""Connects a command to its cluster. Importing this loads urllib3 and ssl, so do it late."""

import os
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import NamedTuple

from kubectl_lws.cli.inputs import Inputs, check_name
from kubectl_lws.cli.progress import Progress, RetryNotes
from kubectl_lws.cli.streams import emit_lines, say
from kubectl_lws.cluster.clock import Clock
from kubectl_lws.cluster.commands.apply import apply
from kubectl_lws.cluster.commands.notify import finish_sending
from kubectl_lws.cluster.commands.release import Invocation
from kubectl_lws.cluster.driver.mode import Mode
from kubectl_lws.cluster.kube.api import Api
from kubectl_lws.cluster.kube.connection import Connection
from kubectl_lws.cluster.kube.errors import Interrupted
from kubectl_lws.cluster.kube.flags import ConfigFlags
from kubectl_lws.manifests.findings import Findings
from kubectl_lws.render.core import Rendering, render
from kubectl_lws.text import Named, titles

_LAST_SECONDS = 3


class Session(NamedTuple):
    api: Api
    # From the flag, or else the kubeconfig.
    namespace: str
    # When the command began, if that was before the rollout that it is about to run.
    started: float | None = None


def connect(config: ConfigFlags, namespace: str, name: str | None = None) -> Session:
    check_name(namespace, "--namespace")
    check_name(name, "NAME")
    connection = Connection(config, say)
    api = Api(connection, Clock())
    api.on_retry = RetryNotes(api.clock).say
    return Session(api=api, namespace=namespace or connection.namespace)


def connect_with(
    inputs: Inputs, config: ConfigFlags, *, driven: bool, stored: bool = False
) -> tuple[Session, Rendering]:
    """Reads and validates the input before connecting, so that bad input is reported first.

    `stored` is for a Job's input, which the release that rendered it has accepted.
    """
    inputs.check_chart_namespace()
    documents, findings = inputs.read()
    rendering = render(
        documents, findings, inputs.overrides, inputs.namespace, driven=driven, admit=driven and not stored
    )
    say(*rendering.warnings)
    session = connect(config, inputs.namespace)
    if not inputs.namespace:
        placed = render(documents, Findings(), inputs.overrides, session.namespace, driven=driven)
        rendering = placed._replace(source_advice=rendering.source_advice)
    return session, rendering


@contextmanager
def _stop_on_signals(stop: threading.Event) -> Iterator[list[int]]:
    """The first signal lets the drivers stop cleanly. A second one ends the program, after a moment in which
    they can still restore the autoscalers: a terminal that closes often sends two."""
    received: list[int] = []

    def handle(number: int, frame: object) -> None:
        if len(received) == 1:
            signal.signal(signal.SIGALRM, lambda *_: os._exit(128 + number))
            signal.alarm(_LAST_SECONDS)
        received.append(number)
        stop.set()

    numbers = [signal.SIGINT, signal.SIGTERM]
    # nohup ignores SIGHUP, and that must stay so.
    numbers += [each for each in (signal.SIGHUP, signal.SIGQUIT) if signal.getsignal(each) != signal.SIG_IGN]
    in_main = threading.current_thread() is threading.main_thread()
    before = {number: signal.signal(number, handle) for number in numbers if in_main}
    try:
        yield received
    finally:
        signal.alarm(0)
        for number, handler in before.items():
            signal.signal(number, handler)


def drive(
    session: Session, rendering: Rendering, mode: Mode, colour: str, *, resume: str, most: int | None = None
) -> int:
    command = partial(apply, session.api, rendering, most=most)
    return supervise(session, command, mode, colour, resume=resume, title=titles(rendering.sets))


def supervise(
    session: Session,
    command: Callable[[Invocation], list[str]],
    mode: Mode,
    colour: str,
    *,
    resume: str,
    title: Callable[[Named], str],
) -> int:
    """Runs a command that rolls sets, and prints its results. `resume` says how to go on after Ctrl-C."""
    api = session.api
    api.connection.announce_first_write()
    progress = Progress(colour, api.clock, title)
    run = Invocation(
        namespace=session.namespace,
        started=session.started or api.clock.local(),
        listener=progress.update,
        say=progress.say,
        mode=mode,
        title=title,
        sending=[],
    )
    with _stop_on_signals(api.stop) as received:
        try:
            results = command(run)
        except Interrupted:
            say(f"Interrupted. The rollout is held where it is; to resume, {resume}.")
            return 128 + received[0]
        finally:
            finish_sending(api.clock, run.sending, say)
    emit_lines(results or ["applied; the input has no DisaggregatedSet"])
    return 0
