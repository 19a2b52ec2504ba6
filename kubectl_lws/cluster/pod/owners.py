"""With a driver that stays in the cluster, owner references decide when a part of the fleet is deleted.

Argo CD prunes nothing that has an owner, and Kubernetes deletes an object once all of its owners are gone.
The owners are the driver's ServiceAccount, Role and RoleBinding, which leave git together with the set. There
are three so that deleting one by mistake deletes nothing else.
"""

from collections.abc import Collection, Sequence
from dataclasses import replace

from kubectl_lws import keys
from kubectl_lws.cluster.kube.api import Api
from kubectl_lws.cluster.kube.resources import CONFIG_MAPS, LEASES, known_resource, resource_of
from kubectl_lws.cluster.observe import drift
from kubectl_lws.cluster.observe.lws import LiveLws
from kubectl_lws.cluster.observe.ownership import controller_of
from kubectl_lws.cluster.observe.pod_groups import live_gangs, stem_of
from kubectl_lws.cluster.observe.snapshot import Snapshot
from kubectl_lws.cluster.state.record import Phase
from kubectl_lws.cluster.write.lws import LwsChange, LwsWriter, held
from kubectl_lws.cluster.write.owners import owner_reference, read_config
from kubectl_lws.errors import ClusterError
from kubectl_lws.model.mounts import configs_of_set, named_configs
from kubectl_lws.model.types import DisaggregatedSet
from kubectl_lws.objects import Obj, annotations_of, dig, name_of
from kubectl_lws.render.core import render_set
from kubectl_lws.render.protection import listed

_RBAC = "rbac.authorization.k8s.io/v1"
_RBAC_KINDS = {"ServiceAccount": "v1", "Role": _RBAC, "RoleBinding": _RBAC}


def find_rbac_owners(api: Api, namespace: str, set_name: str) -> list[Obj]:
    """Owner references to its ServiceAccount, Role and RoleBinding."""
    name = keys.base_name(set_name)
    found = (api.get(known_resource(version, kind), namespace, name) for kind, version in _RBAC_KINDS.items())
    if rbac_owners := [
        owner_reference(obj) for obj in found if obj and not dig(obj, "metadata", "deletionTimestamp")
    ]:
        return rbac_owners
    raise ClusterError(
        f"the ServiceAccount, Role and RoleBinding {name} are missing; sync or apply all of its objects"
    )


def rbac_owners_of(obj: Obj, set_name: str) -> list[Obj]:
    owners = dig(obj, "metadata", "ownerReferences") or ()
    return [o for o in owners if o["kind"] in _RBAC_KINDS and o["name"] == keys.base_name(set_name)]


def claim(
    api: Api, dset: DisaggregatedSet, snapshot: Snapshot, rbac_owners: list[Obj], tracked: Collection[str]
) -> None:
    """Sets the owners of all the set's objects, and deletes the ConfigMaps and Secrets that are obsolete.

    `tracked` are the LWS that Argo CD prunes itself, so they get no owner. Each also owns the objects that it
    needs, so that those survive if the app drops the driver, and with it the Job's RBAC objects.
    """
    if _is_run_by_upstream(snapshot):
        return
    fleet = {
        name: [owner_reference(live.obj)]
        for name, live in snapshot.lws.items()
        if name in tracked and not live.deleted
    }
    for live in snapshot.lws.values():
        _set_lws_owners(api, dset, live, snapshot, [] if live.name in tracked else rbac_owners)
    for resource, kind, obj in (
        (CONFIG_MAPS, "ConfigMap", snapshot.state),
        (LEASES, "Lease", snapshot.lease),
    ):
        # The items of a list of a built-in kind have no apiVersion or kind.
        if obj:
            set_owners(api, {**obj, "apiVersion": resource.api_version, "kind": kind}, snapshot, rbac_owners)
    for gang in live_gangs(api, dset).values():
        set_owners(api, gang, snapshot, [*rbac_owners, *fleet.get(stem_of(gang).lws, ())])
    _claim_configs(api, dset, snapshot, rbac_owners, next(iter(fleet.values()), []))


def release(api: Api, dset: DisaggregatedSet, snapshot: Snapshot) -> None:
    """After a switch back to the hook, removes our owners from the objects that are in git."""
    if _is_run_by_upstream(snapshot):
        return
    rendered = {name_of(obj) for obj in render_set(dset)}
    for live in snapshot.lws.values():
        if live.name in rendered:
            _set_lws_owners(api, dset, live, snapshot, [])
    gangs = (gang for gang in live_gangs(api, dset).values() if name_of(gang) in rendered)
    configs = (read_config(api, dset, c) for c in sorted(configs_of_set(dset)))
    for obj in (*gangs, *filter(None, configs)):
        set_owners(api, obj, snapshot, [])


def _is_run_by_upstream(snapshot: Snapshot) -> bool:
    """Such a fleet is left untouched, since the takeover may still refuse it."""
    return bool(snapshot.upstream) or any(controller_of(live.obj) for live in snapshot.lws.values())


def _claim_configs(
    api: Api, dset: DisaggregatedSet, snapshot: Snapshot, rbac_owners: list[Obj], fleet: list[Obj]
) -> None:
    record = snapshot.record()
    named = configs_of_set(dset)
    running = {config for pod in snapshot.pods for config in pod.configs}
    earlier = named_configs([entry.set_manifest for entry in record.history])
    # Until this rollout is complete, a rollback may need configs that no pod uses any more.
    is_current = bool(record.history) and record.history[-1].manifests == dset.resolved()
    complete = is_current and record.phase == Phase.COMPLETE
    for config in sorted({*named, *running, *earlier}):
        if (obj := read_config(api, dset, config)) is None:
            continue
        obsolete = complete and config not in running
        if config in named:
            private = annotations_of(obj).get(keys.ONLY_FOR) == dset.name
            set_owners(api, obj, snapshot, [*rbac_owners, *fleet] if private else [])
        # A sync has taken this set off the annotation, so the object is still in git. Do not delete it.
        elif dset.name not in listed(obj, keys.USED_BY):
            if obsolete:
                set_owners(api, obj, snapshot, [])
        elif obsolete:
            _delete_unless_shared(api, obj, dset)
        else:
            set_owners(api, obj, snapshot, [*rbac_owners, *fleet])


def _delete_unless_shared(api: Api, obj: Obj, dset: DisaggregatedSet) -> None:
    """Takes the set off the object's list of users, and deletes the object if no other set is on it."""
    if others := [name for name in listed(obj, keys.USED_BY) if name != dset.name]:
        api.patch_if_unchanged(obj, {"metadata": {"annotations": {keys.USED_BY: ",".join(others)}}})
    else:
        api.delete(resource_of(obj), dset.namespace, name_of(obj), obj["metadata"]["uid"], "Background")


def set_owners(api: Api, obj: Obj, snapshot: Snapshot, owners: Sequence[Obj]) -> None:
    if (wanted := _with_owners(obj, snapshot, owners)) is not None:
        api.patch_if_unchanged(obj, {"metadata": {"ownerReferences": wanted or None}})


def _set_lws_owners(
    api: Api, dset: DisaggregatedSet, live: LiveLws, snapshot: Snapshot, owners: Sequence[Obj]
) -> None:
    """Sets the owners without restarting pods, which any write does if a newer mutating policy applies.

    If git still has such an LWS, Argo CD will not prune it, so it is skipped and the driver reports the
    problem. One that has left git needs its owners now, so it also gets a partition that holds its groups.
    """
    if (wanted := _with_owners(live.obj, snapshot, owners)) is None:
        return
    writer, change = LwsWriter(api, dset.namespace), LwsChange(owners=wanted)
    if drift.template_differs(writer.patch(live, change, dry_run=True), live.obj):
        if live.name in dset.lws_names:
            return
        if not live.hashed:
            change = replace(change, spec=held(live.spec, replicas=live.replicas, partition=live.replicas))
    writer.patch(live, change)


def _with_owners(obj: Obj, snapshot: Snapshot, owners: Sequence[Obj]) -> list[Obj] | None:
    """The references with `owners` in place of the set's earlier ones. None if that changes nothing.
    Kubernetes itself drops a reference to a deleted LWS."""
    present = obj["metadata"].get("ownerReferences", [])
    fleet = {live.uid for live in snapshot.lws.values()}
    ours = [
        *rbac_owners_of(obj, snapshot.name),
        *(o for o in present if o["uid"] in fleet and not o.get("controller")),
    ]
    wanted = [*(owner for owner in present if owner not in ours), *owners]
    return None if {owner["uid"] for owner in wanted} == {owner["uid"] for owner in present} else wanted
