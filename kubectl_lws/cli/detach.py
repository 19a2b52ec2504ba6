"""`apply` for sets whose driver runs in the cluster."""

from contextlib import suppress

from kubectl_lws.cli.progress import RetryNotes
from kubectl_lws.cli.session import Session, drive, supervise
from kubectl_lws.cli.streams import emit_lines, say
from kubectl_lws.cluster.commands.apply import preview
from kubectl_lws.cluster.commands.detach import hand_over
from kubectl_lws.cluster.commands.release import Invocation
from kubectl_lws.cluster.commands.rollout_status import wait_for_rollout
from kubectl_lws.cluster.commands.together import in_waves
from kubectl_lws.cluster.driver.mode import Mode
from kubectl_lws.cluster.kube.errors import Interrupted
from kubectl_lws.cluster.kube.resources import Key
from kubectl_lws.cluster.observe.observer import Observer
from kubectl_lws.cluster.preflight.live_sets import key_of_set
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


def roll_with_drivers(
    session: Session, rendering: Rendering, handed: list[DisaggregatedSet], most: int | None, colour: str
) -> int:
    """Hands over the sets that have a driver, and rolls the others itself. Each wave waits for both."""
    sets, codes = {key_of_set(dset): dset for dset in rendering.sets}, [0]

    def roll(wave: list[Key]) -> None:
        theirs = [sets[key] for key in wave if sets[key] in handed]
        ours = [sets[key] for key in wave if sets[key] not in handed]
        is_first, resume = sets[wave[0]] is rendering.sets[0], "run the same command again"
        if theirs:
            codes[0] = start_drivers(session, rendering.only(theirs, others=is_first), None, colour)
        if ours and not codes[0]:
            rest = rendering.only(ours, others=is_first and not theirs)
            codes[0] = drive(session, rest, Mode(), colour, resume=resume)
        if codes[0]:
            raise Interrupted
        if theirs:
            follow(session, theirs)

    if most:
        # What would be refused in a later wave must stop the first.
        preview(session.api, rendering)
    with suppress(Interrupted):
        in_waves(list(sets), most, roll, say)
    return codes[0]


def follow(session: Session, sets: list[DisaggregatedSet]) -> None:
    errors, notes = list[str](), RetryNotes(session.api.clock)
    title = titles(sets)
    say("Following the rollout. It goes on if this command stops.")
    for dset in sets:
        observer = Observer(session.api, dset.namespace, dset.name)
        try:
            text = wait_for_rollout(session.api, observer, title(dset), None, 0, notes.say)
            emit_lines([f"{title(dset)}: {text}"])
        except ClusterError as error:
            errors += error.args
    if errors:
        raise ClusterError(*errors)
