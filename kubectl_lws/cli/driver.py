import os
import signal
import threading

import click

from kubectl_lws import keys
from kubectl_lws.cli import flags
from kubectl_lws.cli.streams import say
from kubectl_lws.cluster.kube.flags import ConfigFlags
from kubectl_lws.errors import bad_input

_VARIABLES = ("POD_NAME", "POD_UID", "POD_IP", "INPUT_HASH")


@click.command(short_help="Run as the pod that `render --driver deployment` prints.")
@click.argument("name")
@flags.namespace
@flags.cluster
def driver(name: str, namespace: str, config: ConfigFlags) -> int:
    """Roll out the input in the ConfigMap NAME-lws, and then stay and keep the set as it was last applied.

    \b
    Examples:
      kubectl lws driver small
    """
    from kubectl_lws.cli.session import connect, drive
    from kubectl_lws.cluster.kube.errors import Interrupted
    from kubectl_lws.cluster.pod.deployment import Deployed, OwnPod, read_input
    from kubectl_lws.cluster.pod.readiness import serve_readiness
    from kubectl_lws.cluster.pod.watcher import Watcher
    from kubectl_lws.render.deployment import READY_PORT

    if not all(map(os.environ.get, _VARIABLES)):
        fix = f"start it with `kubectl lws apply --detach`, or `render --driver {keys.DEPLOYMENT}`"
        raise bad_input("", "this command runs only in the driver's pod", fix)
    pod_name, uid, address, input_hash = (os.environ[variable] for variable in _VARIABLES)
    session = connect(config, namespace, name)
    api, pod = session.api, OwnPod(name=pod_name, uid=uid, input_hash=input_hash, ready=threading.Event())
    # As PID 1 of its container, the process would otherwise ignore SIGTERM outside a rollout.
    signal.signal(signal.SIGTERM, lambda number, frame: api.stop.set())
    serve_readiness(address, READY_PORT, pod.ready)
    try:
        rendering = read_input(api, session.namespace, name, input_hash)
        host = Deployed(
            api,
            rendering,
            pod,
            lambda each, mode: drive(session, each, mode, "never", resume="start its pod"),
            say,
        )
        host.start()
        Watcher(api, rendering.sets[0], host, say).watch()
    except Interrupted:
        pass
    return 0
