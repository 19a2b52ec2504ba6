"""`apply` for sets whose driver runs in the cluster."""

from kubectl_lws.cli.progress import RetryNotes
from kubectl_lws.cli.session import Session, supervise
from kubectl_lws.cli.streams import emit_lines, say
from kubectl_lws.cluster.commands.detach import hand_over
from kubectl_lws.cluster.commands.release import Invocation
from kubectl_lws.cluster.commands.rollout_status import wait_for_rollout
from kubectl_lws.cluster.driver.mode import Mode
from kubectl_lws.cluster.observe.observer import Observer
from kubectl_lws.errors import ClusterError
from kubectl_lws.model.types import DisaggregatedSet
from kubectl_lws.render.core import Rendering
from kubectl_lws.render.job import JobSettings
from kubectl_lws.text import titles


def start_drivers(session: Session, rendering: Rendering, settings: JobSettings | None, colour: str) -> int:
    def command(run: Invocation) -> list[str]:
        hand_over(session.api, rendering, settings, run)
        return [f"{run.title(dset)}: handed to its driver in the cluster" for dset in rendering.sets]

    return supervise(
        session, command, Mode(), colour, resume="run the same command again", title=titles(rendering.sets)
    )


def follow(session: Session, sets: list[DisaggregatedSet]) -> None:
    errors, notes = list[str](), RetryNotes(session.api.clock)
    title = titles(sets)
    say("Following the rollout. It goes on if this command stops.")
    for dset in sets:
        observer = Observer(session.api, dset.namespace, dset.name)
        try:
            text = wait_for_rollout(session.api, observer, None, 0, notes.say)
            emit_lines([f"{title(dset)}: {text}"])
        except ClusterError as error:
            errors += error.args
    if errors:
        raise ClusterError(*errors)
