"""Accepts flags as kubectl's users write them, where click expects something else."""

import click

from kubectl_lws.model.values import seconds_or_zero

_ON, _OFF = ("true", "client", "server"), ("false", "none")


class KubectlCommand(click.Command):
    """Accepts `--wait=false` and `--dry-run=client` for options that are boolean flags here."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        switches = {
            name: p for p in self.params if isinstance(p, click.Option) and p.is_flag for name in p.opts
        }
        plain: list[str] = []
        for word in args:
            name, _, value = word.partition("=")
            if name in switches and value in (*_ON, *_OFF):
                plain += [name] if value in _ON else switches[name].secondary_opts
            else:
                plain.append(word)
        return super().parse_args(ctx, plain)


def _seconds(ctx: click.Context, param: click.Parameter, text: str) -> float:
    try:
        return seconds_or_zero(text)
    except ValueError as error:
        raise click.BadParameter(str(error)) from None


timeout = click.option(
    "--timeout",
    metavar="DURATION",
    default="0",
    callback=_seconds,
    help="Give up after this long. Default: never.",
)
