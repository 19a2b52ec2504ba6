"""With `driver=background`, owner references decide when a part of the fleet is deleted.

Argo CD prunes nothing that has an owner, and Kubernetes deletes an object once all of its owners are gone.
The owners are the Job's ServiceAccount, Role and RoleBinding. They leave git together with the set, and
deleting one of them by mistake deletes nothing else.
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
from kubectl_lws.cluster.observe.pods import configs_in
from kubectl_lws.cluster.observe.snapshot import Snapshot
from kubectl_lws.cluster.state.record import ConfigRef, Phase
from kubectl_lws.cluster.write.lws import LwsChange, LwsWriter, held
from kubectl_lws.errors import ClusterError
from kubectl_lws.model.types import DisaggregatedSet
from kubectl_lws.objects import Obj, annotations_of, dig, name_of, namespace_of
from kubectl_lws.render.core import render_set
from kubectl_lws.render.protection import listed

_RBAC = "rbac.authorization.k8s.io/v1"
_RBAC_KINDS = {"ServiceAccount": "v1", "Role": _RBAC, "RoleBinding": _RBAC}


def _reference(obj: Obj) -> Obj:
    return {
        "apiVersion": obj["apiVersion"],
        "kind": obj["kind"],
        "name": name_of(obj),
        "uid": obj["metadata"]["uid"],
    }


def find_rbac_owners(api: Api, namespace: str, set_name: str) -> list[Obj]:
    """As owner references."""
    name = keys.base_name(set_name)
    found = (api.get(known_resource(version, kind), namespace, name) for kind, version in _RBAC_KINDS.items())
    if rbac_owners := [
        _reference(obj) for obj in found if obj and not dig(obj, "metadata", "deletionTimestamp")
    ]:
        return rbac_owners
    raise ClusterError(
        f"the ServiceAccount, Role and RoleBinding {name} are missing; sync the whole Application"
    )


def rbac_owners_of(obj: Obj, set_name: str) -> list[Obj]:
    owners = dig(obj, "metadata", "ownerReferences") or ()
    return [o for o in owners if o["kind"] in _RBAC_KINDS and o["name"] == keys.base_name(set_name)]


def claim(
    api: Api, dset: DisaggregatedSet, snapshot: Snapshot, rbac_owners: list[Obj], tracked: Collection[str]
) -> None:
    """Gives everything of the set its owners, and deletes the ConfigMaps and Secrets that are obsolete.

    `tracked` are the LWS that Argo CD prunes itself. They have no owner, and what they need has them as one
    more, so that it outlasts the rbac_owners when the app goes on without a driver.
    """
    if _is_upstreams(snapshot):
        return
    fleet = {
        name: [_reference(live.obj)]
        for name, live in snapshot.lws.items()
        if name in tracked and not live.deleted
    }
    for live in snapshot.lws.values():
        _set_lws_owners(api, dset, live, snapshot, [] if live.name in tracked else rbac_owners)
    for resource, kind, obj in (
        (CONFIG_MAPS, "ConfigMap", snapshot.state),
        (LEASES, "Lease", snapshot.lease),
    ):
        # The items of a list of a built-in kind do not say what they are.
        if obj:
            _set_owners(api, {**obj, "apiVersion": resource.api_version, "kind": kind}, snapshot, rbac_owners)
    for gang in live_gangs(api, dset).values():
        _set_owners(api, gang, snapshot, [*rbac_owners, *fleet.get(stem_of(gang).lws, ())])
    _claim_configs(api, dset, snapshot, rbac_owners, next(iter(fleet.values()), []))


def release(api: Api, dset: DisaggregatedSet, snapshot: Snapshot) -> None:
    """For an app that has gone back to the hook: what is in git is Argo CD's again."""
    if _is_upstreams(snapshot):
        return
    rendered = {name_of(obj) for obj in render_set(dset)}
    for live in snapshot.lws.values():
        if live.name in rendered:
            _set_lws_owners(api, dset, live, snapshot, [])
    gangs = (gang for gang in live_gangs(api, dset).values() if name_of(gang) in rendered)
    configs = (
        _config(api, dset, config) for config in sorted(configs_in([role.template for role in dset.roles]))
    )
    for obj in (*gangs, *filter(None, configs)):
        _set_owners(api, obj, snapshot, [])


def _is_upstreams(snapshot: Snapshot) -> bool:
    """A takeover must be able to refuse before any write."""
    return bool(snapshot.upstream) or any(controller_of(live.obj) for live in snapshot.lws.values())


def _claim_configs(
    api: Api, dset: DisaggregatedSet, snapshot: Snapshot, rbac_owners: list[Obj], fleet: list[Obj]
) -> None:
    record = snapshot.record()
    named = configs_in([role.template for role in dset.roles])
    running = {config for pod in snapshot.pods for config in pod.configs}
    earlier = configs_in([entry.set_manifest for entry in record.history])
    # Until then a rollback may need what no pod names any more.
    complete = record.phase == Phase.COMPLETE and [e.manifests for e in record.history[-1:]] == [
        dset.resolved()
    ]
    for config in sorted({*named, *running, *earlier}):
        if (obj := _config(api, dset, config)) is None:
            continue
        obsolete = complete and config not in running
        if config in named:
            private = annotations_of(obj).get(keys.ONLY_FOR) == dset.name
            _set_owners(api, obj, snapshot, [*rbac_owners, *fleet] if private else [])
        # Had it stayed in git with no set to mount it, the sync would have taken this mark off.
        elif dset.name not in listed(obj, keys.USED_BY):
            if obsolete:
                _set_owners(api, obj, snapshot, [])
        elif obsolete:
            _let_go(api, obj, dset)
        else:
            _set_owners(api, obj, snapshot, [*rbac_owners, *fleet])


def _config(api: Api, dset: DisaggregatedSet, config: ConfigRef) -> Obj | None:
    return api.get(known_resource("v1", config.kind), dset.namespace, config.name, absent=(403, 404))


def _let_go(api: Api, obj: Obj, dset: DisaggregatedSet) -> None:
    """The last set that mounted it deletes it."""
    if others := [name for name in listed(obj, keys.USED_BY) if name != dset.name]:
        _patch(api, obj, {"annotations": {keys.USED_BY: ",".join(others)}})
    else:
        api.delete(resource_of(obj), dset.namespace, name_of(obj), obj["metadata"]["uid"], "Background")


def _set_owners(api: Api, obj: Obj, snapshot: Snapshot, owners: Sequence[Obj]) -> None:
    if (wanted := _with_owners(obj, snapshot, owners)) is not None:
        _patch(api, obj, {"ownerReferences": wanted or None})


def _set_lws_owners(
    api: Api, dset: DisaggregatedSet, live: LiveLws, snapshot: Snapshot, owners: Sequence[Obj]
) -> None:
    """A mutating policy that is newer than the LWS changes its template at any write, and so restarts pods.

    Argo CD does not prune such an LWS while git has it, so it is left to the driver, which says what to do.
    One that has left git needs its owners now, and a partition keeps its groups as they are until they drain.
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
    """The references with `owners` in place of the set's earlier ones, or None if they stay. Kubernetes
    itself drops a reference to an LWS that has gone."""
    present = obj["metadata"].get("ownerReferences", [])
    fleet = {live.uid for live in snapshot.lws.values()}
    ours = [
        *rbac_owners_of(obj, snapshot.name),
        *(o for o in present if o["uid"] in fleet and not o.get("controller")),
    ]
    wanted = [*(owner for owner in present if owner not in ours), *owners]
    return None if {owner["uid"] for owner in wanted} == {owner["uid"] for owner in present} else wanted


def _patch(api: Api, obj: Obj, metadata: Obj) -> None:
    """Raises `Stale` if the object has changed or gone, so that the caller looks again."""
    patch = {"metadata": {"resourceVersion": obj["metadata"]["resourceVersion"], **metadata}}
    api.patch(resource_of(obj), namespace_of(obj), name_of(obj), "merge", patch)
