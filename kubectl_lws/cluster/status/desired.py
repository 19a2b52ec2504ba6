"""What a live set is meant to be, for `status`: from the record, the upstream object, or its LWS alone."""

from contextlib import suppress
from typing import NamedTuple

from kubectl_lws import keys
from kubectl_lws.cluster.observe.expected import expected
from kubectl_lws.cluster.observe.fleet import external_targets
from kubectl_lws.cluster.observe.lws import LiveLws
from kubectl_lws.cluster.observe.snapshot import Snapshot
from kubectl_lws.cluster.state.record import Record
from kubectl_lws.errors import InputError
from kubectl_lws.manifests.document import Document
from kubectl_lws.manifests.findings import Findings
from kubectl_lws.model.revision.fields import GROUP, without_defaults
from kubectl_lws.model.types import Canary, DisaggregatedSet, pod_templates
from kubectl_lws.model.values import amount
from kubectl_lws.objects import Obj, annotations_of, dig, labels_of, manifest, put, without
from kubectl_lws.render.core import render
from kubectl_lws.rollout.groups.cohorts import target_of
from kubectl_lws.rollout.groups.fleet import NO_FLEET


class DesiredRole(NamedTuple):
    """A role or one of its pools. `replicas` and `floor` are for each slice."""

    replicas: int
    revision: str
    # The replicas less maxUnavailable.
    floor: int
    parent: str
    pool: str | None = None


class Desired(NamedTuple):
    manifest: Obj
    generation: int
    slices: int
    roles: dict[str, DesiredRole]
    canary: Canary | None = None
    # None unless the record tells it.
    dset: DisaggregatedSet | None = None


def desired_of(snapshot: Snapshot, record: Record, dset: DisaggregatedSet | None) -> Desired:
    if snapshot.upstream:
        return _from_upstream(snapshot, snapshot.upstream)
    dset = dset or last_applied(snapshot, record)
    if dset is None:
        return _from_lws(snapshot, record.generation)
    fleet = NO_FLEET._replace(targets=external_targets(dset, snapshot, record))
    roles = {
        role.name: DesiredRole(
            replicas=size,
            revision=role.revision,
            floor=max(0, size - role.budget(size).unavailable),
            parent=role.parent,
            pool=role.pool,
        )
        for role in dset.roles
        for size in [target_of(role, fleet)]
    }
    return Desired(
        manifest=put(dset.resolved()[0], ("metadata", "namespace"), snapshot.namespace),
        generation=record.generation,
        slices=dset.slices,
        roles=roles,
        canary=dset.canary,
        dset=dset,
    )


def last_applied(snapshot: Snapshot, record: Record) -> DisaggregatedSet | None:
    """The set that the driver last ran with, unless `kubectl apply` has changed the revision since."""
    try:
        documents = [Document(data=obj, source="") for obj in record.history[-1].manifests]
        dset = render(documents, Findings(), {}, snapshot.namespace).sets[0]
    except (InputError, IndexError):
        return None
    revisions = {live.revision for live in snapshot.lws.values()}
    moved_on = record.finished and revisions and revisions.isdisjoint(role.revision for role in dset.roles)
    return None if moved_on else dset


def _floor(replicas: int, budgets: Obj) -> int:
    with suppress(ValueError):
        return max(0, replicas - amount(str(budgets.get("maxUnavailable", 1))).down(replicas))
    return 0


def _newest_last(snapshot: Snapshot) -> list[LiveLws]:
    return sorted((live for live in snapshot.lws.values() if not live.deleted), key=lambda live: live.created)


def _from_lws(snapshot: Snapshot, generation: int) -> Desired:
    newest = {live.role: live for live in _newest_last(snapshot)}
    slices = len({live.slice for live in snapshot.lws.values()}) or 1
    roles = {
        name: DesiredRole(
            replicas=live.initial or live.replicas,
            revision=live.revision,
            floor=_floor(live.initial or live.replicas, live.rolling),
            parent=labels_of(live.obj).get(keys.ROLE, ""),
            pool=labels_of(live.obj).get(keys.POOL),
        )
        for name, live in newest.items()
    }
    entries: dict[str, Obj] = {}
    for name, role in roles.items():
        entry = entries.setdefault(role.parent, {"name": role.parent, "spec": newest[name].spec})
        if role.pool:
            entry.setdefault("subRoles", []).append({"name": role.pool, "replicas": role.replicas})
    spec = {"slices": slices, "roles": list(entries.values())}
    base = manifest(keys.SET_API, keys.SET_KIND, snapshot.name, snapshot.namespace, {})
    generation = generation or max(
        (live.obj["metadata"]["generation"] for live in newest.values()), default=1
    )
    return Desired(manifest={**base, "spec": spec}, generation=generation, slices=slices, roles=roles)


def _from_upstream(snapshot: Snapshot, obj: Obj) -> Desired:
    """We cannot compute upstream's hash, so the current revision is the one whose templates match."""
    specs = {role["name"]: role for role in obj["spec"]["roles"]}
    lives = _newest_last(snapshot)
    matching: dict[str, bool] = {}
    for live in lives:
        same = live.role in specs and _has_templates(live, specs[live.role]["spec"])
        matching[live.revision] = matching.get(live.revision, True) and same
    revision = next((name for name in reversed(matching) if matching[name]), "")
    roles = {}
    for name, role in specs.items():
        rolling = dig(role["spec"], *keys.ROLLING) or {}
        pools = role.get("subRoles") or [{**role["spec"], "scaling": role.get("scaling")}]
        replicas = sum(pool.get("replicas", 1) for pool in pools)
        floor = sum(_floor(pool.get("replicas", 1), {**rolling, **pool}) for pool in pools)
        if any(dig(pool, "scaling", "mode") == "External" for pool in pools):
            replicas = max((live.initial or live.replicas for live in lives if live.role == name), default=1)
            floor = _floor(replicas, rolling)
        roles[name] = DesiredRole(replicas=replicas, revision=revision, floor=floor, parent=name)
    metadata = {
        **without(obj["metadata"], "managedFields"),
        "annotations": without(annotations_of(obj), keys.LAST_APPLIED),
    }
    shown = {"apiVersion": keys.SET_API, "kind": keys.SET_KIND, "metadata": metadata, "spec": obj["spec"]}
    return Desired(
        manifest=shown,
        generation=obj["metadata"]["generation"],
        slices=obj["spec"].get("slices", 1),
        roles=roles,
    )


def _has_templates(live: LiveLws, spec: Obj) -> bool:
    return _templates(live.spec) == _templates(expected({"spec": spec}, live.obj)["spec"])


def _templates(spec: Obj) -> Obj:
    """The templates without what the controller adds to them."""
    for field, template in pod_templates(spec).items():
        labels = without(dig(template, "metadata", "labels") or {}, *keys.POD_LABELS)
        bare = {
            **put(template, ("metadata", "labels"), labels),
            "spec": without(template.get("spec") or {}, "affinity"),
        }
        spec = put(spec, ("leaderWorkerTemplate", field), bare)
    result: Obj = without_defaults(spec[GROUP], GROUP)
    return result
