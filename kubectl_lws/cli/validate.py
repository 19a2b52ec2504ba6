import click

from kubectl_lws.cli import flags
from kubectl_lws.cli.inputs import Inputs
from kubectl_lws.cli.streams import emit_lines, say, say_advice
from kubectl_lws.errors import InputError, Problem
from kubectl_lws.model.validation.admission import check_plain_lws
from kubectl_lws.render.core import render
from kubectl_lws.text import count

strict_flag = click.option("--strict", is_flag=True, help="Treat warnings as errors.")


def report_warnings(warnings: list[Problem], *, strict: bool) -> None:
    if strict and warnings:
        raise InputError(*(warning._replace(severity="error") for warning in warnings))
    say(*warnings)


@click.command(short_help="Report every problem in the input.")
@flags.inputs
@strict_flag
def validate(inputs: Inputs, strict: bool) -> None:
    """Report every problem with its file, line and fix. Exits 2 if there is an error.

    It checks plain LeaderWorkerSets as well. Advice is about valid input, and changes no exit code.

    \b
    Examples:
      kubectl lws validate -f examples/small.yaml
      kubectl lws validate -k examples/kustomize --strict
    """
    documents, findings = inputs.read()
    plain = check_plain_lws(documents, findings)
    rendering = render(documents, findings, inputs.overrides, inputs.namespace, admit=True)
    say_advice(rendering.advice())
    report_warnings(rendering.warnings, strict=strict)
    summary = f"{count(len(rendering.sets), 'set')} valid, {count(len(rendering.warnings), 'warning')}"
    emit_lines([f"{summary}; {plain:,} plain LWS valid" if plain else summary])
