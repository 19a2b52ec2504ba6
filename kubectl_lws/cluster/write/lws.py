"""Every write to an LWS or its leader pods. Each one fails if its object has changed since it was read."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace

from kubectl_lws import keys
from kubectl_lws.cluster.kube.api import Api
from kubectl_lws.cluster.kube.errors import ApiError, Stale
from kubectl_lws.cluster.kube.resources import LWS, PODS
from kubectl_lws.cluster.observe import drift
from kubectl_lws.cluster.observe.lws import LiveLws
from kubectl_lws.cluster.observe.pods import Pod
from kubectl_lws.errors import ClusterError
from kubectl_lws.model.revision.fields import restarting_values
from kubectl_lws.objects import Obj, annotations_of, dig, labels_of, put, without

# A value of None removes the key.
Metadata = Mapping[str, str | None]

ON_EVERY_WRITE = "a webhook or policy changes the pod template of {} on every write, so no rollout could end"
MAKE_IT_STABLE = "have it leave a template alone that it has changed before, or have it act on pods"


@dataclass(frozen=True, kw_only=True)
class LwsChange:
    """One patch of an LWS. It is false if there is nothing to write."""

    # Replaces the spec whole: an apply or a merge would leave behind fields that git removed.
    spec: Obj | None = None
    labels: Metadata = field(default_factory=dict)
    annotations: Metadata = field(default_factory=dict)
    owners: list[Obj] | None = None

    def __bool__(self) -> bool:
        return bool(self.labels or self.annotations) or self.spec is not None or self.owners is not None

    @property
    def only_reports(self) -> bool:
        return not replace(self, annotations=without(dict(self.annotations), keys.PHASE, keys.MESSAGE))


def change_of(
    live: LiveLws,
    *,
    spec: Obj | None = None,
    annotations: Metadata | None = None,
    rendered: Obj | None = None,
    owners: list[Obj] | None = None,
) -> LwsChange:
    """With `rendered`, the LWS also gets that object's labels and annotations."""
    labels = drift.metadata_changes(live.obj, rendered, "labels") if rendered else {}
    inherited = drift.metadata_changes(live.obj, rendered, "annotations") if rendered else {}
    return LwsChange(
        spec=spec,
        labels=_differing(labels, labels_of(live.obj)),
        annotations=_differing({**inherited, **(annotations or {})}, annotations_of(live.obj)),
        owners=owners,
    )


def held(spec: Obj, *, replicas: int, partition: int, unavailable: int = 1) -> Obj:
    """`spec` with a partition. maxSurge is 0, or LWS would add surge groups despite the partition."""
    rolling = {"partition": partition, "maxSurge": 0, "maxUnavailable": unavailable}
    return put({**spec, "replicas": replicas}, keys.ROLLING, {**(dig(spec, *keys.ROLLING) or {}), **rolling})


def _differing(wanted: Metadata, present: Metadata) -> Metadata:
    return {key: value for key, value in wanted.items() if present.get(key) != value}


def _defaulted(spec: Obj) -> Obj:
    """Fills in the one default that LWS's webhook would add.

    Whenever that webhook changes anything, it also adds `resources: {}` to every container. The next plain
    apply would remove those again, which is a new generation.
    """
    return {**spec, "networkConfig": {"subdomainPolicy": "Shared", **spec.get("networkConfig", {})}}


def _metadata_operations(obj: Obj, name: str, changes: Metadata) -> list[Obj]:
    if changes and not dig(obj, "metadata", name):
        return [{"op": "add", "path": f"/metadata/{name}", "value": changes}]
    paths = {key: f"/metadata/{name}/{key.replace('~', '~0').replace('/', '~1')}" for key in changes}
    return [
        {"op": "remove", "path": paths[key]}
        if value is None
        else {"op": "add", "path": paths[key], "value": value}
        for key, value in changes.items()
    ]


def _operations(live: LiveLws, change: LwsChange) -> list[Obj]:
    # The controller's status writes move the resourceVersion all the time, so test the generation.
    operations: list[Obj] = [
        {"op": "test", "path": "/metadata/uid", "value": live.uid},
        {"op": "test", "path": "/metadata/generation", "value": live.generation},
    ]
    if change.owners is not None:
        operations.append({"op": "add", "path": "/metadata/ownerReferences", "value": change.owners})
    operations += _metadata_operations(live.obj, "labels", change.labels)
    operations += _metadata_operations(live.obj, "annotations", change.annotations)
    if change.spec is not None:
        operations.append({"op": "replace", "path": "/spec", "value": _defaulted(change.spec)})
    return operations


class LwsWriter:
    def __init__(
        self,
        api: Api,
        namespace: str,
        on_write: Callable[[Obj], None] = lambda obj: None,
        spared: Collection[str] = (),
    ) -> None:
        """`on_write` gets each LWS as the server stored it. The LWS in `spared` get no phase or message
        annotations, because a mutating policy would restart their pods on any write."""
        self._api, self._namespace, self._on_write, self._spared = api, namespace, on_write, spared
        # The UIDs of the LWS whose template admission has changed, in a write of ours that did not touch it.
        self._rewritten: set[str] = set()

    def create(self, obj: Obj) -> None:
        self._on_write(self._api.create(LWS, self._namespace, {**obj, "spec": _defaulted(obj["spec"])}))

    def patch(self, live: LiveLws, change: LwsChange, *, dry_run: bool = False) -> Obj:
        if not change or (live.name in self._spared and change.only_reports):
            return live.obj
        operations = _operations(live, change)
        try:
            result = self._api.patch(LWS, self._namespace, live.name, "json", operations, dry_run=dry_run)
        except ApiError as error:
            # A failed `test` has the same status as an invalid spec, so see whether the LWS has changed.
            now = self._api.get(LWS, self._namespace, live.name)
            if now is None or now["metadata"]["resourceVersion"] != live.obj["metadata"]["resourceVersion"]:
                raise Stale(409, str(error)) from None
            raise
        if not dry_run:
            self._on_write(result)
            self._check_stable(live, change.spec or live.spec, result["spec"])
        return result

    def _check_stable(self, live: LiveLws, sent: Obj, stored: Obj) -> None:
        """Raises if admission changes the template twice. The first time may just be a new policy."""
        if restarting_values(live.spec, {}) == restarting_values(sent, {}) != restarting_values(stored, {}):
            if live.uid in self._rewritten:
                raise ClusterError(f"{ON_EVERY_WRITE.format(live.name)}; {MAKE_IT_STABLE}")
            self._rewritten.add(live.uid)

    def delete_leader(self, pod: Pod) -> None:
        # In the foreground its workers would stop at once, while it still needs them to finish its requests.
        propagation = "Background" if pod.ready else "Foreground"
        self._api.delete(PODS, self._namespace, pod.name, pod.uid, propagation)

    def delete(self, live: LiveLws, *, wait_for_pods: bool) -> None:
        """A second call without `wait_for_pods` frees the name, even if a pod is stuck terminating."""
        propagation = "Foreground" if wait_for_pods and live.pods else "Background"
        self._api.delete(LWS, self._namespace, live.name, live.uid, propagation)
