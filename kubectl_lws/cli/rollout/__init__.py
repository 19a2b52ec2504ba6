import click

from kubectl_lws.cli.rollout.history import history
from kubectl_lws.cli.rollout.retry import restart, retry
from kubectl_lws.cli.rollout.rollback import abort, undo
from kubectl_lws.cli.rollout.status import status
from kubectl_lws.cli.rollout.steer import pause, promote, resume


@click.group(short_help="Steer a live rollout, or go back to an earlier revision.")
def rollout() -> None:
    """Steer a live rollout from another terminal, or go back to an earlier revision.

    \b
    Examples:
      kubectl lws rollout status small
      kubectl lws rollout abort small
      kubectl lws rollout history small
    """


for _command in (status, history, pause, resume, promote, abort, retry, restart, undo):
    rollout.add_command(_command)
