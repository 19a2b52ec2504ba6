import click

from kubectl_lws.cli import flags
from kubectl_lws.cli.inputs import Inputs, check_name
from kubectl_lws.cli.kubectl_flags import KubectlCommand, timeout
from kubectl_lws.cli.streams import emit_lines, say
from kubectl_lws.cluster.kube.flags import ConfigFlags
from kubectl_lws.errors import bad_input
from kubectl_lws.text import count


@click.command(cls=KubectlCommand, short_help="Remove a set's LWS, PodGroups and record.")
@click.argument("names", metavar="[NAME]...", nargs=-1)
@flags.files
@click.option("--dry-run", is_flag=True, help="Print what would be deleted, and delete nothing.")
@click.option("--ignore-not-found", is_flag=True, help="Exit 0 for a set that is not there.")
@click.option("--wait/--no-wait", default=True, help="With --wait=false, return before the pods have gone.")
@timeout
@flags.cluster
def delete(
    names: tuple[str, ...],
    inputs: Inputs,
    dry_run: bool,
    ignore_not_found: bool,
    wait: bool,
    timeout: float,
    config: ConfigFlags,
) -> None:
    """Remove all that kubectl-lws made for the sets that are named, or are in the input.

    A running `apply` stops. Your own objects stay, including those in the input.

    \b
    Examples:
      kubectl lws delete small --dry-run
      kubectl lws delete -f examples/small.yaml
    """
    if bool(names) == bool(inputs.paths or inputs.kustomize):
        raise click.UsageError("name the sets to delete, or give their manifests with -f or -k, and not both")
    if timeout and not wait:
        raise click.UsageError("--timeout has no effect with --wait=false; remove one")
    from kubectl_lws.cli.progress import RetryNotes
    from kubectl_lws.cli.session import connect, connect_with
    from kubectl_lws.cluster.commands import delete as deleting
    from kubectl_lws.cluster.commands.status import no_such_set
    from kubectl_lws.cluster.kube.access import Access
    from kubectl_lws.cluster.kube.resources import Key
    from kubectl_lws.cluster.preflight.live_sets import key_of_set
    from kubectl_lws.cluster.preflight.work import other_objects

    if names:
        for name in names:
            check_name(name, "NAME")
        session = connect(config, inputs.namespace)
        sets = [Key(namespace=session.namespace, name=name) for name in dict.fromkeys(names)]
    else:
        session, rendering = connect_with(inputs, config, driven=False)
        sets = [key_of_set(dset) for dset in rendering.sets]
        if not sets:
            raise bad_input(
                "the input", "it has no DisaggregatedSet", "use `kubectl delete` for other objects"
            )
        if others := other_objects(rendering):
            say(f"note: the input's {count(len(others), 'other object')} will stay")
    api, access = session.api, Access(session.api)
    found = {key: deleting.objects_of(api, key) for key in sets}
    for key, objects in found.items():
        if not (objects.all or ignore_not_found):
            raise no_such_set(key.name, f"the namespace {key.namespace}")
        if not dry_run:
            deleting.check_permissions(access, objects)
        if tool := objects.applier:
            say(f"warning: {tool} manages {key.name}, and makes it again unless it is removed from git")
    api.connection.announce_first_write()
    for key, objects in found.items():
        if dry_run:
            emit_lines([f"{deleting.describe(obj)} deleted (dry run)" for obj in objects.all])
        elif objects.all:
            for obj in deleting.delete(api, key, timeout if wait else None, RetryNotes(api.clock).say):
                emit_lines([f"{deleting.describe(obj)} deleted"])
