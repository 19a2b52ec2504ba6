import os
import sys

import click

from kubectl_lws.cli import flags
from kubectl_lws.cli.diff import diff_in_git, exclude_flag, fail_on_flag, git_settings
from kubectl_lws.cli.inputs import Inputs
from kubectl_lws.cli.printing import print_notes
from kubectl_lws.cli.streams import emit, say, say_advice, wants_colour
from kubectl_lws.cli.validate import report_warnings, strict_flag
from kubectl_lws.diff.sources.repository import validate_files
from kubectl_lws.diff.writers.formats import WRITERS
from kubectl_lws.manifests.sources.git import WORK_TREE, Repository, Tree
from kubectl_lws.text import series


@click.group(short_help="The entry points of the pre-commit hooks.")
def hook() -> None:
    """The entry points of the pre-commit hooks. They also work as plain git hooks.

    \b
    Examples:
      kubectl lws hook diff --fail-on downtime
    """


@hook.command("diff", short_help="Show what a commit will restart.")
@flags.options
@flags.output(*WRITERS)
@fail_on_flag
@exclude_flag
@flags.colour
def diff_hook(inputs: Inputs, output: str, fail_on: set[str], exclude: tuple[str, ...], color: str) -> int:
    """Show what the staged changes will restart. Passes, unless they are invalid or --fail-on matches.

    With PRE_COMMIT_FROM_REF and PRE_COMMIT_TO_REF it compares those, from their merge base.

    \b
    Examples:
      kubectl lws hook diff --fail-on downtime,forbidden --exclude 'tests/*'
    """
    base, head = os.environ.get("PRE_COMMIT_FROM_REF"), os.environ.get("PRE_COMMIT_TO_REF")
    report = diff_in_git(inputs, exclude, *((base, head) if base and head else (None, None)))
    say_advice(report.advice)
    if report.changed_sets:
        emit(WRITERS[output](report, wants_colour(color, sys.stdout)))
    if matched := sorted(report.matches() & fail_on):
        say(
            f"error: this change matches --fail-on {series(matched)}; "
            "if it is meant, commit with SKIP=kubectl-lws-diff"
        )
    return int(bool(matched))


@hook.command("validate", short_help="Validate the sets that some files belong to.")
@click.argument("files", nargs=-1)
@flags.options
@exclude_flag
@strict_flag
def validate_hook(inputs: Inputs, files: tuple[str, ...], exclude: tuple[str, ...], strict: bool) -> None:
    """Validate the sets in FILES and the kustomizations and charts that read them. Other files are ignored.

    \b
    Examples:
      kubectl lws hook validate --strict prod/llm.yaml
    """
    repository = Repository()
    settings = git_settings(inputs, exclude, repository)
    paths = list(map(repository.from_root, files))
    problems, advice = validate_files(Tree(repository, WORK_TREE), paths, settings)
    say_advice(advice)
    say(*(problem for problem in problems if problem.severity == "note"))
    report_warnings([problem for problem in problems if problem.severity != "note"], strict=strict)


@hook.command("render", short_help="Keep a folder of rendered manifests current.")
@flags.inputs
@click.option("--output-dir", required=True, metavar="DIR", help="The folder of rendered manifests.")
def render_hook(inputs: Inputs, output_dir: str) -> int:
    """Render into a folder, and exit 1 until all of it is staged.

    \b
    Examples:
      kubectl lws hook render -f sets --output-dir rendered
    """
    from kubectl_lws.cli.render import sync_directory

    rendering = inputs._replace(checks_charts=False).render()
    print_notes(rendering)
    changed = sync_directory(output_dir, rendering.objects, inputs, check=False)
    # pre-commit notices edits to tracked files, but not new ones.
    folder = f":(literal){os.path.realpath(output_dir)}"
    unstaged = Repository().names(
        "ls-files", "-z", "--others", "--modified", "--exclude-standard", "--", folder
    )
    if changed or unstaged:
        say(f"{output_dir} has changes that are not staged; add them and commit again")
    return int(bool(changed or unstaged))
