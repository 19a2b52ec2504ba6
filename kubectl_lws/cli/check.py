import click

from kubectl_lws.cli import flags
from kubectl_lws.cli.inputs import Inputs
from kubectl_lws.cli.streams import emit_lines, say, say_advice
from kubectl_lws.cluster.kube.flags import ConfigFlags
from kubectl_lws.errors import ClusterError
from kubectl_lws.model.checks.check import Grade
from kubectl_lws.text import titles


@click.command(short_help="Run each of a set's checks once, on the revision that runs.")
@flags.inputs
@flags.cluster
def check(inputs: Inputs, config: ConfigFlags) -> int:
    """Run each check of the input once, now, and print what it asked and what came of it.

    The running revision stands for both $(REVISION) and $(STABLE_REVISION). HTTP checks are really sent, and
    a webhook gets the step `check`. Exits 1 unless every check passes.

    \b
    Examples:
      kubectl lws check -f examples/safe-release.yaml
    """
    from kubectl_lws.cli.session import connect_with
    from kubectl_lws.cluster.preflight.live_sets import LiveSets
    from kubectl_lws.cluster.preflight.queries import CheckRun, running_subject, start_checks
    from kubectl_lws.render.core import render_set

    session, rendering = connect_with(inputs, config, driven=True)
    api = session.api
    say_advice(rendering.advice())
    if not (sets := [dset for dset in rendering.sets if dset.options.checks]):
        say("note: the input has no set with checks, so there is nothing to run")
    live_sets, runs, passed = LiveSets(api, sets), list[CheckRun](), True
    for dset in sets:
        if not (subject := running_subject(dset, live_sets.own(dset, render_set(dset)))):
            cause = f"{dset.name} has no Ready pod in the namespace {dset.namespace} to run its checks on"
            raise ClusterError(f"{cause}; check -n, or apply the set first")
        runs += start_checks(api, dset, dset.options.checks, subject)
    name = titles(rendering.sets)
    for run in runs:
        found, subject = run.result(api), run.subject
        passed &= found.grade is Grade.PASSED
        grade = "has no result" if found.grade is Grade.UNKNOWN else found.grade
        asked = run.check.probe.describe(subject.fill(run.check.endpoint.url), subject)
        title = f"{name(run.dset)}: check {run.check.name} {grade}: {found.detail}"
        emit_lines([title, *(f"    {line}" for line in asked.strip().splitlines())])
    return 0 if passed else 1
