from collections.abc import Sequence

import click

from kubectl_lws.cli import flags
from kubectl_lws.cli.inputs import Inputs
from kubectl_lws.cli.streams import emit, say, say_advice
from kubectl_lws.diff import planning
from kubectl_lws.diff.planning import for_old_version
from kubectl_lws.errors import bad_input
from kubectl_lws.manifests.findings import Advice
from kubectl_lws.manifests.yaml.writer import to_json
from kubectl_lws.rollout.forecast.costs import Forecast
from kubectl_lws.rollout.forecast.writers import plan_json, plan_text


def print_plans(plans: list[Forecast], output: str, advice: Sequence[Advice] = ()) -> None:
    emit(to_json(plan_json(plans, advice)) if output == "json" else plan_text(plans))
    say_advice([*advice, *(each for plan in plans for each in plan.advice)])


@click.command(short_help="Show a rollout step by step, offline.")
@flags.inputs
@click.option(
    "--from", "old", metavar="FILE|DIR", help="What runs now. Without it, a template change is assumed."
)
@flags.output("table", "json")
def plan(inputs: Inputs, old: str | None, output: str) -> None:
    """Show the steps of a rollout, its start-ups in sequence, its lowest capacity, peak size and peak load.

    In a bar, . is an old group and # a new one.

    \b
    Examples:
      kubectl lws plan -f examples/small.yaml
      kubectl lws plan -f examples/small.yaml --max-surge 2 --steps 25%,pause=10m
      kubectl lws plan -f examples/small-next.yaml --from examples/small.yaml -o json
    """
    rendering = inputs.render(driven=True)
    if not rendering.sets:
        raise bad_input("", "the input has no DisaggregatedSet", "check -f or -k")
    earlier = (
        inputs._replace(paths=(old,), kustomize=None, overrides=for_old_version(inputs.overrides))
        if old
        else None
    )
    plans = planning.plans(rendering, earlier.render(may_be_empty=True) if earlier else None)
    say(*rendering.warnings)
    print_plans(plans, output, rendering.advice())
