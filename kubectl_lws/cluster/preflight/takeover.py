"""Whether a fleet can be taken over: it must still match the import, with no rollout under way."""

from collections.abc import Iterator

from kubectl_lws import keys
from kubectl_lws.cluster.kube.access import Access
from kubectl_lws.cluster.kube.resources import SETS, Key
from kubectl_lws.cluster.observe import drift
from kubectl_lws.cluster.observe.lws import LiveLws
from kubectl_lws.cluster.observe.ownership import controller_of
from kubectl_lws.cluster.observe.snapshot import Snapshot
from kubectl_lws.cluster.observe.takeover import Takeover, is_upstream_set
from kubectl_lws.cluster.preflight.dry_runs import Review
from kubectl_lws.diff.takeover import IMPORT_AGAIN, edited_fault, is_edited, set_differences
from kubectl_lws.errors import ClusterError, Fault, InputError
from kubectl_lws.importing.upstream import as_manifest
from kubectl_lws.manifests.findings import Findings
from kubectl_lws.model.types import DisaggregatedSet
from kubectl_lws.objects import Obj, dig, labels_of, name_of
from kubectl_lws.render.core import render
from kubectl_lws.text import command, count, series

_CHANGED = "the fleet is not what was imported"
_LET_IT_END = "let that end, and run `kubectl lws import` again"


def mid_rollout(cause: str) -> Fault:
    return Fault(cause=f"the fleet is in the middle of a rollout: {cause}", fix=_LET_IT_END)


def refuse_takeover(name: str, faults: list[Fault]) -> None:
    if faults:
        raise ClusterError(*(f"{name}: {fault.cause}; {fault.fix}" for fault in faults))


def takeover_faults(dset: DisaggregatedSet, snapshot: Snapshot, review: Review) -> list[Fault]:
    """Empty if there is nothing to take over."""
    if (takeover := snapshot.takeover) is None:
        return []
    if faults := fleet_faults(dset, snapshot):
        return faults
    if names := differing_templates(snapshot, review.expected):
        faults.append(Fault(cause=f"{_CHANGED}: the pods of {series(names)} differ", fix=IMPORT_AGAIN))
    if spared := sorted(review.spared.intersection(takeover.pending)):
        cause = f"a webhook or policy would restart the pods of {series(spared)} at any write"
        faults.append(Fault(cause=cause, fix="let it change them first, and import them again"))
    return faults


def differing_templates(snapshot: Snapshot, expected: dict[str, Obj]) -> list[str]:
    return [name for name, obj in expected.items() if drift.template_differs(snapshot.lws[name].obj, obj)]


def fleet_faults(dset: DisaggregatedSet, snapshot: Snapshot) -> list[Fault]:
    """The faults that need no dry run. Returns only the first kind found, which often causes the rest."""
    if (takeover := snapshot.takeover) is None:
        return []
    if is_edited(dset):
        return [edited_fault(dset, _upstream_set(takeover.upstream), takeover.found)]
    pending = [snapshot.lws[name] for name in takeover.pending if name in snapshot.lws]
    kinds = (
        _of_owners(dset, takeover),
        _of_upstream(dset, takeover.upstream),
        _of_names(dset, takeover),
        (mid_rollout(cause) for live in pending if (cause := _why_rolling(live))),
        _of_sizes(dset, snapshot),
    )
    return next(filter(None, map(list, kinds)), [])


def _of_owners(dset: DisaggregatedSet, takeover: Takeover) -> Iterator[Fault]:
    for name in takeover.pending:
        obj = takeover.found[name]
        owner, labels = controller_of(obj), labels_of(obj)
        if owner and (dset.was_plain or not is_upstream_set(owner, dset.name)):
            fix = f"import that with {command('import', Key(dset.namespace, owner['name']))}"
            fix = fix if owner["kind"] == keys.SET_KIND else "delete that with --cascade=orphan first"
            yield Fault(cause=f"the {owner['kind']} {owner['name']} controls the LWS {name}", fix=fix)
        elif labels.get(keys.MANAGED_BY) == keys.TOOL and labels.get(keys.NAME, dset.name) != dset.name:
            cause = f"the LWS {name} belongs to the set {labels[keys.NAME]}"
            yield Fault(cause=cause, fix=f"keep that name, or in a copy of it remove {keys.IMPORTED}")


def _upstream_set(live: Obj | None) -> DisaggregatedSet | None:
    try:
        return render([as_manifest(live)], Findings(), {}).sets[0] if live else None
    except InputError:
        return None


def _of_upstream(dset: DisaggregatedSet, live: Obj | None) -> Iterator[Fault]:
    if live is None:
        return
    differences = set_differences(ran, dset) if (ran := _upstream_set(live)) else ["its spec"]
    # Deletion raises the generation, and early versions of the controller set no observedGeneration.
    generation, deleted = live["metadata"]["generation"], "deletionTimestamp" in live["metadata"]
    if differences:
        yield Fault(
            cause=f"{_CHANGED}: the {keys.SET_KIND} differs in {series(differences)}", fix=IMPORT_AGAIN
        )
    elif not deleted and dig(live, "status", "observedGeneration") not in (None, generation):
        yield mid_rollout(f"the upstream controller has yet to observe generation {generation}")


def _of_names(dset: DisaggregatedSet, takeover: Takeover) -> Iterator[Fault]:
    wanted = dset.lws_names
    others = [obj for name, obj in takeover.found.items() if name not in wanted]
    names = series(map(name_of, others), most=3)
    if any(name_of(obj) not in takeover.pending for obj in others):
        cause = f"{dset.name} has LWS of its own already: {names}"
        yield Fault(cause=cause, fix=f"remove them with {command('delete', dset)}, or use another name")
    elif others:
        yield Fault(
            cause=f"{_CHANGED}, or is in the middle of a rollout: it also has {names}", fix=_LET_IT_END
        )
    elif missing := [name for name in wanted if name not in takeover.found]:
        yield Fault(cause=f"{_CHANGED}: it has no LWS {series(missing, 'or', 3)}", fix=IMPORT_AGAIN)


def _why_rolling(live: LiveLws) -> str | None:
    """An unready group does not count as a rollout, since a large fleet always has one."""
    if live.unsettled:
        return f"it is {live.unsettled}"
    hashes = {pod.template_hash for pod in live.pods if not pod.terminating}
    newest = {live.leaders.template_hash} if live.leaders else set()
    return f"{live.name} has pods of an earlier template" if len(hashes | newest) > 1 else None


def _of_sizes(dset: DisaggregatedSet, snapshot: Snapshot) -> Iterator[Fault]:
    sizes = {role.name: role.replicas for role in dset.roles}
    for live in snapshot.lws.values():
        if (size := sizes[live.role]) not in (None, live.replicas):
            cause = f"{_CHANGED}: {live.name} has {count(live.replicas, 'replica')}, and the set says {size}"
            yield Fault(cause=cause, fix=IMPORT_AGAIN)


def check_may_take_over(access: Access, dset: DisaggregatedSet, takeover: Takeover) -> None:
    if not (takeover.upstream or any(map(controller_of, takeover.found.values()))):
        return
    if denied := [
        verb for verb in ("get", "delete") if not access.can(verb, SETS, dset.namespace, dset.name)
    ]:
        what = f"{series(denied)} the {keys.SET_KIND} {dset.name}"
        raise ClusterError(f"no permission to {what}, which the takeover needs; ask for it")
