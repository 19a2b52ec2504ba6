import click

from kubectl_lws.cli import flags
from kubectl_lws.cli.inputs import Inputs
from kubectl_lws.cli.plan import print_plans
from kubectl_lws.cli.streams import say, say_advice
from kubectl_lws.cluster.kube.flags import ConfigFlags
from kubectl_lws.errors import bad_input


@click.command(short_help="Bring the cluster to the rendered state, in lockstep.")
@flags.inputs
@click.option("--dry-run", is_flag=True, help="Print the plan from the live state, and write nothing.")
@flags.output("table", "json")
@click.option(
    "--expect-revision", metavar="HASH", help="Stop before any write if the input has another revision."
)
@click.option(
    "--max-concurrent-sets",
    "most",
    type=click.IntRange(1),
    metavar="N",
    help="Roll N sets at a time, in the input's order, and start no more after a failure. Default: all.",
)
@click.option("--detach", is_flag=True, help="Start a driver in the cluster for each set, and return.")
@click.option("--image", metavar="IMAGE", help="With --detach: the image of the driver's pod.")
@click.option("--job-patch", metavar="FILE", help="With --detach: a patch of the driver's Deployment.")
@click.option(
    "--hook", metavar="DIR", help="Run as the Argo CD hook, on the input that its Job mounts in DIR."
)
@click.option("--argocd-job", metavar="DIR", help="Likewise, as the Job of Argo CD's driver=background.")
@click.option("--argocd-watcher", metavar="DIR", help="Likewise, as the watcher that such a Job starts.")
@click.option("--expect-input", metavar="HASH", help="With those two: the input that DIR must hold.")
@flags.colour
@flags.cluster
def apply(
    inputs: Inputs,
    dry_run: bool,
    output: str,
    expect_revision: str | None,
    most: int | None,
    detach: bool,
    image: str | None,
    job_patch: str | None,
    hook: str | None,
    argocd_job: str | None,
    argocd_watcher: str | None,
    expect_input: str | None,
    color: str,
    config: ConfigFlags,
) -> int:
    """Apply the other objects, then walk each set's roles to its new revision together.

    It returns once every set is rolled out or at its pin. It is safe to stop and to run again. Exits 1 if
    a rollout fails, and leaves it held.

    \b
    Examples:
      kubectl lws apply -f examples/small.yaml
      kubectl lws apply -f examples/small-next.yaml --dry-run
      kubectl lws apply -f examples/small-next.yaml --steps 25%,pause --progress-deadline 2h
    """
    if output == "json" and not dry_run:
        raise click.UsageError("-o json goes with --dry-run; for a running rollout use `status -o json`")
    if len([mount for mount in (hook, argocd_job, argocd_watcher) if mount]) > 1:
        raise click.UsageError("--hook, --argocd-job and --argocd-watcher exclude each other")
    if bool(expect_input) != bool(argocd_job or argocd_watcher):
        raise click.UsageError("--expect-input goes with --argocd-job or --argocd-watcher, which need it")
    if (image or job_patch) and not detach:
        raise click.UsageError("--image and --job-patch go with --detach")
    if detach and (hook or argocd_job or argocd_watcher):
        raise click.UsageError("--detach does not go with the flags of Argo CD's Job")
    if most and (detach or hook or argocd_job or argocd_watcher):
        cause = "--max-concurrent-sets needs this command to stay and start each wave"
        raise click.UsageError(f"{cause}, so it does not go with --detach or the flags of Argo CD's Job")
    from kubectl_lws.cli.argocd_job import Job, JobKind
    from kubectl_lws.cli.detach import roll_with_drivers, start_drivers
    from kubectl_lws.cli.render import settings_from_flags
    from kubectl_lws.cli.session import connect_with, drive
    from kubectl_lws.cluster.commands.apply import preview
    from kubectl_lws.cluster.commands.detach import sets_with_drivers
    from kubectl_lws.cluster.driver.mode import Mode
    from kubectl_lws.cluster.observe.routers import live_router_advice

    settings = settings_from_flags(image, job_patch, deployment=True) if detach else None
    expected = [expect_revision] if expect_revision else []
    mounts = {JobKind.HOOK: hook, JobKind.BACKGROUND: argocd_job, JobKind.WATCHER: argocd_watcher}
    if job := next((Job(kind, mount, expect_input) for kind, mount in mounts.items() if mount), None):
        inputs = job.inputs(inputs)
        expected.append(job.revision)
    session, rendering = connect_with(inputs, config, driven=True, stored=job is not None)
    started = session.api.clock.local()
    for dset in rendering.sets:
        if other := next((revision for revision in expected if revision != dset.revision), None):
            fix = "use one version of kubectl-lws to render and to apply, and sync again"
            raise bad_input(
                f"set {dset.name}", f"its revision is {dset.revision}, but {other} was expected", fix
            )
    if dry_run:
        advice = [*rendering.advice(), *live_router_advice(session.api, rendering, say)]
        print_plans(preview(session.api, rendering), output, advice)
        if most:
            say(f"The sets would roll in this order, {most} at a time.")
        return 0
    if not argocd_watcher:
        say_advice(rendering.advice())
    if job:
        return job.run(session, rendering, color)
    session = session._replace(started=started)
    handed = sets_with_drivers(session.api, rendering)
    if settings:
        return start_drivers(session, rendering, settings, color)
    if handed:
        return roll_with_drivers(session, rendering, handed, most, color)
    return drive(session, rendering, Mode(), color, resume="run the same command again", most=most)
