"""`scale`: changes the size of one role, with or without a rollout under way."""

from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

import jsonpatch

from kubectl_lws.cluster.clock import countdown
from kubectl_lws.cluster.commands.rollback import resized
from kubectl_lws.cluster.driver.execute import Executor
from kubectl_lws.cluster.driver.mode import Mode
from kubectl_lws.cluster.driver.outside_changes import outside_changes
from kubectl_lws.cluster.driver.scaling import Scaling
from kubectl_lws.cluster.kube.api import Api
from kubectl_lws.cluster.kube.errors import Stale
from kubectl_lws.cluster.kube.resources import LWS
from kubectl_lws.cluster.observe.fleet import fleet_of
from kubectl_lws.cluster.observe.memory import Turn
from kubectl_lws.cluster.observe.observer import Observer
from kubectl_lws.cluster.observe.snapshot import Snapshot
from kubectl_lws.cluster.preflight.dry_runs import Reviewer
from kubectl_lws.cluster.preflight.work import Work
from kubectl_lws.cluster.state import edits
from kubectl_lws.cluster.state.history import rendering_of
from kubectl_lws.cluster.state.lease import LEASE_SECONDS, holder
from kubectl_lws.cluster.state.record import Phase, Record
from kubectl_lws.cluster.state.store import edit_record
from kubectl_lws.cluster.status.desired import last_applied
from kubectl_lws.cluster.write.autoscalers import Autoscalers, original_of
from kubectl_lws.errors import ClusterError, bad_input
from kubectl_lws.model.autoscalers import KEDA_PAUSED, KEDA_PAUSED_REPLICAS, bound_fields, bounds
from kubectl_lws.model.types import DisaggregatedSet, Role
from kubectl_lws.objects import annotations_of, name_of
from kubectl_lws.render.core import Rendering, render_set
from kubectl_lws.rollout.groups.cohorts import cohorts_of
from kubectl_lws.text import command, series, suggest


class Commit(NamedTuple):
    """What makes a size last."""

    line: str
    place: str


def applied_role(snapshot: Snapshot, name: str) -> tuple[DisaggregatedSet, Role]:
    if (dset := last_applied(snapshot, snapshot.record())) is None:
        raise ClusterError(
            f"{snapshot.name} has changed since the last `kubectl lws apply`; scale it in its file"
        )
    roles = {role.name: role for role in dset.roles}
    if name not in roles:
        raise bad_input(
            "--role", f"{dset.name} has no role {name}", suggest(name, roles, f"use {series(roles, 'or')}")
        )
    return dset, roles[name]


def to_commit(api: Api, snapshot: Snapshot, role: Role, replicas: int) -> Commit | None:
    """None for an External role that no autoscaler is scaling."""
    if role.replicas is not None:
        place = (
            f"the pool {role.pool} of the role {role.parent}"
            if role.pool
            else f"the spec of the role {role.name}"
        )
        return Commit(line=f"replicas: {replicas}", place=place)
    lives = [live for live in snapshot.lws.values() if live.role == role.name]
    for obj in map(original_of, Autoscalers(api, snapshot.key).by_role(lives).get(role.name, ())):
        place, annotations = f"the {obj['kind']} {name_of(obj)}", annotations_of(obj)
        if KEDA_PAUSED_REPLICAS in annotations:
            return Commit(line=f'{KEDA_PAUSED_REPLICAS}: "{replicas}"', place=f"the annotations of {place}")
        if annotations.get(KEDA_PAUSED) != "true":
            (least, most), (fewest, largest) = bound_fields(obj), bounds(obj)
            rises = replicas >= sum(live.counted for live in lives) or replicas > int(str(largest))
            fields = {
                least: rises or replicas < int(str(fewest)),
                most: not rises or replicas > int(str(largest)),
            }
            line = "\n".join(f"{field}: {replicas}" for field, changes in fields.items() if changes)
            return Commit(
                line=line,
                place=f"the spec of {place}, to {'raise its minimum' if rises else 'lower its maximum'}",
            )
    return None


def scaled_set(snapshot: Snapshot, role: Role, replicas: int) -> Rendering:
    """The set as last applied, with a static role at this size and the others at their live one."""
    entry = snapshot.record().history[-1]
    manifest, *autoscalers = resized(snapshot, entry)
    path = (*role.pool_path, "replicas") if role.pool else (*role.path, "spec", "replicas")
    patch = [{"op": "add", "path": "".join(f"/{step}" for step in path), "value": replicas}]
    return rendering_of(snapshot.namespace, entry, [jsonpatch.apply_patch(manifest, patch), *autoscalers])


def scale_lws(api: Api, snapshot: Snapshot, dset: DisaggregatedSet, role: Role, replicas: int) -> None:
    """For an External role that is not rolling."""
    name = dset.lws_name(0, role)
    if (live := snapshot.lws.get(name)) is None:
        raise ClusterError(f"{name} is missing; apply the set to make it again")
    if snapshot.record().phase == Phase.PINNED and replicas < live.replicas:
        raise ClusterError(f"{dset.name} is at a pin, and {name} would lose its canary first; lower the pin")
    api.patch(LWS, dset.namespace, name, "merge", {"spec": {"replicas": replicas}}, subresource="scale")
    edit_record(api, snapshot.key, lambda record: edits.note_sizes(record, {role.name: replicas}))


def scale_in_rollout(
    api: Api, snapshot: Snapshot, role: Role, replicas: int, warn: Callable[[str], None]
) -> None:
    """Tells the driver through the record. Without one it adds the groups itself, and moves nothing else."""
    seen = snapshot.record()
    manifests = None if role.replicas is None else scaled_set(snapshot, role, replicas).sets[0].resolved()

    def edit(record: Record) -> Record:
        if record.generation != seen.generation or record.finished:
            raise ClusterError(f"the rollout of {snapshot.name} has just changed; run the command again")
        if manifests and role.replicas is not None:
            record = edits.rescale(record, manifests, role.name, role.replicas)
        return edits.ask(record, role.name, replicas)

    edit_record(api, snapshot.key, edit)
    left = countdown(api.clock, 2 * LEASE_SECONDS)
    while True:
        observer = Observer(api, snapshot.namespace, snapshot.name)
        snapshot = observer.snapshot()
        requested = any(live.requested for live in snapshot.lws.values() if live.role == role.name)
        if snapshot.record().targets.get(role.name, replicas) >= replicas:
            return
        if not (driver := holder(snapshot.lease, snapshot.at)):
            with suppress(Stale):
                if not _add_groups(api, observer, warn):
                    return
        elif requested:
            return
        elif left() < 0:
            raise ClusterError(f"the driver ({driver}) has added no group; see {command('status', snapshot)}")
        else:
            api.on_retry(f"waiting for the driver of {snapshot.name} to add the groups")
            api.sleep(0.3)


def _add_groups(api: Api, observer: Observer, warn: Callable[[str], None]) -> bool:
    """One pass of the driver that follows only the load. Returns whether another is due."""
    snapshot = observer.snapshot()
    if (dset := last_applied(snapshot, snapshot.record())) is None:
        return False
    objects = render_set(dset)
    review = Reviewer(api).review(dset, objects, snapshot)
    wanted = Work(dset=dset, objects=objects, autoscalers=[], review=review).rendered(None)
    executor = Executor(api, observer, wanted, Mode(), warn)
    snapshot, record = executor.complete(snapshot, Turn()), executor.store.record
    cohorts = cohorts_of(dset, fleet_of(dset, snapshot, record))
    decision = (
        outside_changes(wanted, snapshot, record) or Scaling(wanted, snapshot, record, cohorts).follow_load()
    )
    executor.execute(decision.actions if decision else (), snapshot)
    return decision is not None
