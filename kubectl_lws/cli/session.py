"""Connects a command to its cluster. Importing this loads urllib3 and ssl, so do it late."""

import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from kubectl_lws.cli.inputs import Inputs, check_name
from kubectl_lws.cli.progress import Progress
from kubectl_lws.cli.streams import emit_lines, say
from kubectl_lws.cluster.apply import Run, apply
from kubectl_lws.cluster.kube.api import Api, Interrupted
from kubectl_lws.cluster.kube.connection import Connection
from kubectl_lws.cluster.kube.flags import ConfigFlags
from kubectl_lws.manifests.findings import Findings
from kubectl_lws.render.core import Rendering, render


def connect(config: ConfigFlags, namespace: str, name: str | None = None) -> tuple[Api, str]:
    """The client, and the namespace to use."""
    check_name(namespace, "--namespace")
    check_name(name, "NAME")
    connection = Connection(config, say)
    return Api(connection), namespace or connection.namespace


def connect_with(inputs: Inputs, config: ConfigFlags, *, driven: bool) -> tuple[Api, Rendering, str]:
    """Bad input is reported before any trouble with the cluster."""
    documents, findings = inputs.read()
    rendering = render(documents, findings, inputs.overrides, inputs.namespace, driven=driven)
    say(*rendering.warnings)
    api, namespace = connect(config, inputs.namespace)
    if not inputs.namespace:
        rendering = render(documents, Findings(), inputs.overrides, namespace, driven=driven)
    return api, rendering, namespace


@contextmanager
def _stop_on_signals(stop: threading.Event) -> Iterator[list[int]]:
    """The first signal lets the drivers stop in good order. A second one ends the program at once."""
    received: list[int] = []

    def handle(number: int, frame: object) -> None:
        received.append(number)
        stop.set()
        signal.signal(number, signal.SIG_DFL)

    in_main = threading.current_thread() is threading.main_thread()
    before = {number: signal.signal(number, handle) for number in (signal.SIGINT, signal.SIGTERM) if in_main}
    try:
        yield received
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def drive(
    api: Api, rendering: Rendering, namespace: str, colour: str, resume: str, *, in_hook: bool = False
) -> int:
    api.connection.announce_first_write()
    progress = Progress(colour)
    run = Run(namespace, time.time(), progress.update, lambda text: say(f"warning: {text}"), in_hook)
    with _stop_on_signals(api.stop) as received:
        try:
            results = apply(api, rendering, run)
        except Interrupted:
            say(f"Interrupted. The rollout is held where it is; to resume, {resume}.")
            return 128 + received[0]
    emit_lines(results or ["applied; the input has no DisaggregatedSet"])
    return 0
