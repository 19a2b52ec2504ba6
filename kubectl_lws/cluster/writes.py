"""Every write to an LWS or its leaders. Each tests what it was based on."""

from collections.abc import Callable, Mapping

from kubectl_lws import keys
from kubectl_lws.cluster import drift
from kubectl_lws.cluster.kube.api import LWS, PODS, Api, ApiError, Stale
from kubectl_lws.cluster.live import LiveLws
from kubectl_lws.cluster.ownership import owners_with
from kubectl_lws.cluster.record import PROGRESSING
from kubectl_lws.model.types import DisaggregatedSet
from kubectl_lws.objects import Obj, annotate, annotations_of, dig, put


def held(spec: Obj, replicas: int, partition: int, unavailable: int = 1) -> Obj:
    """`spec` with LWS's own pacing off: it would add surge groups even while held."""
    rolling = {"partition": partition, "maxSurge": 0, "maxUnavailable": unavailable}
    return put({**spec, "replicas": replicas}, keys.ROLLING, {**(dig(spec, *keys.ROLLING) or {}), **rolling})


def _defaulted(spec: Obj) -> Obj:
    """Once LWS's webhook has one default to add, it adds `resources: {}` to every container as well.
    The next plain apply would remove those again, which is a new generation."""
    return {**spec, "networkConfig": {"subdomainPolicy": "Shared", **spec.get("networkConfig", {})}}


def unavailable_for(live: LiveLws, replicas: int, partition: int) -> int:
    """The least maxUnavailable with which LWS lowers its StatefulSet's partition that far."""
    done = 0
    for slot in reversed(live.slots[:replicas]) if replicas <= live.replicas else ():
        if not (slot.ready and slot.revision == live.revision):
            break
        done += 1
    broken_below = sum(not slot.ready for slot in live.slots[:partition])
    return max(1, replicas - done - max(0, partition - broken_below))


def _map_operations(obj: Obj, field: str, changes: Mapping[str, str | None]) -> list[Obj]:
    present = dig(obj, "metadata", field) or {}
    changes = {key: value for key, value in changes.items() if present.get(key) != value}
    if changes and not present:
        return [{"op": "add", "path": f"/metadata/{field}", "value": changes}]
    paths = {key: f"/metadata/{field}/{key.replace('~', '~0').replace('/', '~1')}" for key in changes}
    return [
        {"op": "remove", "path": paths[key]}
        if value is None
        else {"op": "add", "path": paths[key], "value": value}
        for key, value in changes.items()
    ]


class LwsWriter:
    def __init__(
        self, api: Api, dset: DisaggregatedSet, owner: Obj | None, note: Callable[[Obj], None]
    ) -> None:
        self.api, self.dset, self.owner, self.note = api, dset, owner, note
        self.moving = {keys.PHASE: PROGRESSING, keys.MESSAGE: f"rolling out revision {dset.revision}"}
        self._deleted: set[str] = set()

    def create(self, wanted: Obj, replicas: int, initial: int | None) -> None:
        """With `initial`, the LWS joins a rollout and is grown step by step, with no pin of its own."""
        obj = annotate({**wanted, "spec": _defaulted({**wanted["spec"], "replicas": replicas})}, self.moving)
        if initial is not None:
            obj = annotate(
                put(obj, ("spec", *keys.ROLLING, "partition"), 0), {keys.INITIAL_REPLICAS: str(initial)}
            )
        if self.owner:
            obj = put(obj, ("metadata", "ownerReferences"), [self.owner])
        self.note(self.api.create(LWS, self.dset.namespace, obj))

    def patch(
        self,
        live: LiveLws,
        spec: Obj | None = None,
        annotations: Mapping[str, str | None] | None = None,
        *,
        rendered: Obj | None = None,
        extra: list[Obj] | None = None,
        dry_run: bool = False,
    ) -> Obj:
        """Replace the spec whole: an apply or a merge would leave behind fields that git removed."""
        metadata, annotations = live.obj["metadata"], annotations or {}
        operations = list(extra or ())
        if rendered:
            operations += _map_operations(
                live.obj, "labels", drift.metadata_changes(live.obj, rendered, "labels")
            )
            annotations = {**drift.metadata_changes(live.obj, rendered, "annotations"), **annotations}
        operations += _map_operations(live.obj, "annotations", annotations)
        if spec is not None:
            operations.append({"op": "replace", "path": "/spec", "value": _defaulted(spec)})
        if not operations:
            return live.obj
        # The controller's status writes move the resourceVersion all the time, so test the generation.
        tests = [
            {"op": "test", "path": f"/metadata/{field}", "value": metadata[field]}
            for field in ("uid", "generation")
        ]
        try:
            result = self.api.patch(
                LWS, self.dset.namespace, live.name, "json", tests + operations, dry_run=dry_run
            )
        except ApiError as error:
            now = self.api.get(LWS, self.dset.namespace, live.name)
            if now is None or now["metadata"]["resourceVersion"] != metadata["resourceVersion"]:
                raise Stale(409, str(error)) from None
            raise
        if not dry_run:
            self.note(result)
        return result

    def owner_operations(self, live: LiveLws, *, keep: bool) -> list[Obj]:
        owners = owners_with(live.obj, self.dset.name, self.owner if keep else None)
        return [] if owners is None else [{"op": "add", "path": "/metadata/ownerReferences", "value": owners}]

    def announce(self, live: LiveLws, phase: str, message: str) -> None:
        if (annotations_of(live.obj).get(keys.PHASE), annotations_of(live.obj).get(keys.MESSAGE)) != (
            phase,
            message,
        ):
            self.patch(live, None, {keys.PHASE: phase, keys.MESSAGE: message})

    def delete_leader(self, name: str, uid: str) -> None:
        if uid not in self._deleted:
            # In the foreground, so that its workers are gone before a new leader takes its name.
            self.api.delete(PODS, self.dset.namespace, name, uid)
            self._deleted.add(uid)

    def delete(self, live: LiveLws) -> None:
        if not live.deleted and (uid := live.obj["metadata"]["uid"]) not in self._deleted:
            self.api.delete(
                LWS, self.dset.namespace, live.name, uid, "Foreground" if live.pods else "Background"
            )
            self._deleted.add(uid)
