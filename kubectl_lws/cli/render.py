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
from kubectl_lws.objects import Obj
from kubectl_lws.render.argocd import for_argocd
from kubectl_lws.render.job import IMAGE_VARIABLE, PATCH_VARIABLE, JobSettings, check_image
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
@click.option("--image", metavar="IMAGE", help=f"With --argocd: the Job's image. Default: {IMAGE_VARIABLE}.")
@click.option(
    "--driver",
    type=click.Choice((keys.BACKGROUND, "hook")),
    help="With --argocd: how the Job runs. Default: hook.",
)
@click.option(
    "--job-patch", metavar="FILE", help=f"With --argocd: a patch of the Job, applied after {PATCH_VARIABLE}."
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
    for flag, value in {"--image": image, "--driver": driver, "--job-patch": job_patch}.items():
        if value and not argocd:
            raise click.UsageError(f"{flag} needs --argocd")
    if no_watcher and driver != keys.BACKGROUND:
        raise click.UsageError("--no-watcher needs --driver background")
    rendering = inputs._replace(checks_charts=False).render(driven=argocd)
    if argocd:
        if not (image := image or os.environ.get(IMAGE_VARIABLE)):
            raise bad_input(
                "", "the rollout Job needs the plugin's image", f"give --image, or set {IMAGE_VARIABLE}"
            )
        check_image(image, "--image")
        patches = read_patch(os.environ.get(PATCH_VARIABLE, ""), PATCH_VARIABLE)
        patches += read_patch(read_file(job_patch), job_patch) if job_patch else []
        job = JobSettings(
            image=image, background=driver == keys.BACKGROUND, patches=patches, watcher=not no_watcher
        )
        generated = for_argocd(rendering, job, inputs.namespace)
        objects = generated.objects
        say(*generated.warnings)
    else:
        objects = rendering.objects
        print_notes(rendering)
    if not output_dir:
        print_objects(objects, output)
        return 0
    return int(sync_directory(output_dir, objects, inputs, check=check) and check)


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
    if not check:
        write_changes(directory, changes)
    verbs = ("stale", "differs") if check else ("removed", "wrote")
    emit_lines(
        f"{verbs[content is not None]} {os.path.join(directory, name)}" for name, content in changes.items()
    )
    return bool(changes)
