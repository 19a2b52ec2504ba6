import os

import click

from kubectl_lws import keys
from kubectl_lws.cli import flags
from kubectl_lws.cli.inputs import Inputs
from kubectl_lws.cli.printing import print_notes, print_objects
from kubectl_lws.cli.streams import emit_lines, say
from kubectl_lws.errors import bad_input
from kubectl_lws.manifests.sources.files import read_file
from kubectl_lws.manifests.sources.output_dir import pending_changes, write_changes
from kubectl_lws.objects import Obj, annotations_of
from kubectl_lws.render.argocd import for_argocd
from kubectl_lws.render.deployment import for_deployment
from kubectl_lws.render.job import IMAGE_VARIABLE, PATCH_VARIABLE, JobSettings, job_settings
from kubectl_lws.render.job_patch import read_patch


@click.command(short_help="Print the LeaderWorkerSets and PodGroups of each set.")
@flags.inputs
@flags.output("yaml", "json")
@click.option(
    "--output-dir", metavar="DIR", help="Write a file for each object, and remove its own stale files."
)
@click.option(
    "--check", is_flag=True, help="With --output-dir: write nothing, and exit 1 if it is out of date."
)
@click.option(
    "--argocd", is_flag=True, help="Add what the Argo CD plugin adds: the Job, waves and annotations."
)
@click.option("--image", metavar="IMAGE", help=f"The image of the driver's pod. Default: {IMAGE_VARIABLE}.")
@click.option(
    "--driver",
    type=click.Choice((keys.DEPLOYMENT, keys.BACKGROUND, "hook")),
    help="deployment: print a driver that runs in the cluster, in place of the LWS. The others say how the "
    "Job of --argocd runs. Default: hook.",
)
@click.option(
    "--job-patch", metavar="FILE", help=f"A patch of the driver's workload, applied after {PATCH_VARIABLE}."
)
@click.option("--no-watcher", is_flag=True, help="With --driver background: the parameter watcher=false.")
def render(
    inputs: Inputs,
    output: str,
    output_dir: str | None,
    check: bool,
    argocd: bool,
    image: str | None,
    driver: str | None,
    job_patch: str | None,
    no_watcher: bool,
) -> int:
    """Print the state that the cluster should end in. Other objects pass through unchanged.

    \b
    Examples:
      kubectl lws render -f examples/small.yaml
      kubectl lws render -f examples/multi-host.yaml --partition 50% -o json
      kubectl lws render -k examples/kustomize --output-dir rendered
    """
    if check and not output_dir:
        raise click.UsageError("--check needs --output-dir")
    if output_dir and output == "json":
        raise click.UsageError("--output-dir writes YAML; leave out -o json")
    deployment = driver == keys.DEPLOYMENT
    if argocd and deployment:
        raise click.UsageError(
            "--driver deployment is for other tools; with --argocd use --driver background"
        )
    if driver and not (argocd or deployment):
        raise click.UsageError(f"--driver {driver} needs --argocd")
    for flag, value in {"--image": image, "--job-patch": job_patch}.items():
        if value and not (argocd or deployment):
            raise click.UsageError(f"{flag} needs --argocd or --driver deployment")
    if no_watcher and driver != keys.BACKGROUND:
        raise click.UsageError("--no-watcher needs --driver background")
    rendering = inputs._replace(checks_charts=False).render(driven=argocd or deployment)
    if argocd or deployment:
        job = settings_from_flags(image, job_patch, deployment=deployment)
        job = job._replace(background=driver == keys.BACKGROUND, watcher=not no_watcher)
        generated = (for_deployment if deployment else for_argocd)(rendering, job, inputs.namespace)
        objects = generated.objects
        say(*generated.warnings)
    else:
        objects = rendering.objects
        print_notes(rendering)
    if not output_dir:
        print_objects(objects, output)
        return 0
    return int(sync_directory(output_dir, objects, inputs, check=check) and check)


def settings_from_flags(image: str | None, patch: str | None, *, deployment: bool) -> JobSettings:
    patches = read_patch(read_file(patch), patch) if patch else []
    settings = job_settings(image, patches, os.environ, "--image", f"give --image, or set {IMAGE_VARIABLE}")
    return settings._replace(deployment=deployment)


def sync_directory(directory: str, objects: list[Obj], inputs: Inputs, *, check: bool) -> bool:
    """Returns whether the directory was out of date."""
    target = os.path.realpath(directory)
    for path in map(os.path.realpath, inputs.paths):
        if target == path or (inputs.recursive and target.startswith(path + os.sep)):
            raise bad_input(
                directory,
                "the next run would read its own output from here",
                "choose a folder outside the input",
            )
    changes = pending_changes(directory, objects)
    moving = any(annotations_of(obj).get(keys.DRIVER) == keys.DEPLOYMENT for obj in objects)
    if moving and any("leaderworkerset_" in name and content is None for name, content in changes.items()):
        say("warning: Flux would prune the removed LWS; run `kubectl lws protect` before you push")
    if not check:
        write_changes(directory, changes)
    verbs = ("stale", "differs") if check else ("removed", "wrote")
    emit_lines(
        f"{verbs[content is not None]} {os.path.join(directory, name)}" for name, content in changes.items()
    )
    return bool(changes)
