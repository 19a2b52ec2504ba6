import os
import sys

import click

from kubectl_lws.cli import flags
from kubectl_lws.cli.inputs import Inputs
from kubectl_lws.cli.streams import emit, say, say_advice, wants_colour
from kubectl_lws.cluster.kube.flags import ConfigFlags
from kubectl_lws.diff.compare import compare_inputs
from kubectl_lws.diff.report import FAIL_ON, Report
from kubectl_lws.diff.sources.repository import diff_trees
from kubectl_lws.diff.sources.version import GitSettings
from kubectl_lws.diff.writers.formats import WRITERS
from kubectl_lws.errors import ClusterError
from kubectl_lws.manifests.sources.git import INDEX, NOTHING, WORK_TREE, Repository, Tree
from kubectl_lws.text import series


def _parse_fail_on(context: click.Context, parameter: click.Parameter, values: tuple[str, ...]) -> set[str]:
    words = {word.strip() for value in values for word in value.split(",")}
    if not words <= set(FAIL_ON):
        raise click.BadParameter(f"use {series(FAIL_ON, 'or')}, with commas between them")
    return words


fail_on_flag = click.option(
    "--fail-on",
    multiple=True,
    callback=_parse_fail_on,
    metavar="LIST",
    help=f"Exit 1 only for these: {', '.join(FAIL_ON)}.",
)
exclude_flag = click.option(
    "--exclude",
    multiple=True,
    metavar="GLOB",
    help="In git: skip these files, kustomize directories or charts. Repeatable.",
)


def git_settings(inputs: Inputs, exclude: tuple[str, ...], repository: Repository) -> GitSettings:
    inputs.check_flags()
    # A values file that is not in the current directory is looked for in each chart.
    release = inputs.helm_options().with_paths(lambda f: repository.from_root(f) if os.path.exists(f) else f)
    return GitSettings(
        overrides=inputs.overrides, namespace=inputs.namespace, exclude=exclude, release=release
    )


def diff_in_git(
    inputs: Inputs, exclude: tuple[str, ...], base: str | None, head: str | None = None
) -> Report:
    """HEAD against the index; or from the merge base with `base` to `head` or the work tree."""
    repository = Repository()
    settings = git_settings(inputs, exclude, repository)
    if base is None:
        old, new = repository.find_commit("HEAD") or NOTHING, INDEX
    else:
        old, new = repository.merge_base(base, head or "HEAD"), repository.commit(head) if head else WORK_TREE
    report = diff_trees(Tree(repository, old), Tree(repository, new), settings)
    say(*report.notes)
    return report


def _diff_paths(inputs: Inputs, old: str, new: str) -> Report:
    if old == new == "-":
        raise click.UsageError("only one side can be -")
    inputs._replace(paths=(old, new)).check_chart_flags()
    before = inputs._replace(paths=(old,), checks_charts=False).render(may_be_empty=True)
    report = compare_inputs(before, inputs._replace(paths=(new,)).render(may_be_empty=True))
    say(*report.notes)
    return report


def _diff_live(inputs: Inputs, config: ConfigFlags) -> Report:
    from kubectl_lws.cli.session import connect_with
    from kubectl_lws.cluster.commands.live_diff import compare_live

    inputs.check_chart_namespace()
    session, rendering = connect_with(inputs, config, driven=False)
    return compare_live(session.api, rendering, session.namespace, say)


@click.command(short_help="Show what a change does to running pods.")
@click.argument("sides", nargs=-1, metavar="[OLD NEW]")
@click.option("--staged", is_flag=True, help="Compare git's HEAD with its index.")
@click.option("--base", metavar="REF", help="Compare the merge base of REF and HEAD with the work tree.")
@click.option("--live", is_flag=True, help="Compare the cluster with -f or -k.")
@flags.inputs
@flags.output(*WRITERS)
@fail_on_flag
@exclude_flag
@flags.colour
@flags.cluster
def diff(
    inputs: Inputs,
    sides: tuple[str, ...],
    staged: bool,
    base: str | None,
    live: bool,
    output: str,
    fail_on: set[str],
    exclude: tuple[str, ...],
    color: str,
    config: ConfigFlags,
) -> int:
    """Say what a change restarts, then show how the rendered objects differ. Exits 1 if they do.

    OLD and NEW are files, directories, kustomize directories or charts. Options apply to both sides.

    \b
    Examples:
      kubectl lws diff examples/small.yaml examples/small-next.yaml
      kubectl lws diff --base main -o markdown --fail-on downtime,forbidden
      kubectl lws diff --base main --values envs/prod/values.yaml
      kubectl lws diff --live -f examples/small.yaml
    """
    if live and len(sides) == 1 and not inputs.paths:
        inputs, sides = inputs._replace(paths=sides), ()
    if sum((bool(sides), staged, base is not None, live)) != 1 or len(sides) not in (0, 2):
        raise click.UsageError("give one of: OLD NEW, --staged, --base REF, or --live with -f or -k")
    if not live and (inputs.paths or inputs.kustomize):
        raise click.UsageError("-f and -k go with --live; otherwise give OLD NEW")
    if live:
        try:
            report = _diff_live(inputs, config)
        except ClusterError as error:
            say(*(f"error: {line}" for line in error.args))
            # The usual 1 would say that the two differ.
            return 2
    else:
        report = _diff_paths(inputs, *sides) if sides else diff_in_git(inputs, exclude, base)
    say_advice(report.advice)
    emit(WRITERS[output](report, wants_colour(color, sys.stdout)))
    return int(bool(report.matches() & fail_on) if fail_on else report.differs)
