"""The Job that Argo CD made for a driver. Its annotations and conditions are what Argo CD shows."""

from kubectl_lws import keys
from kubectl_lws.cluster.clock import seconds_of, timestamp
from kubectl_lws.cluster.kube.api import Api
from kubectl_lws.cluster.kube.errors import Stale
from kubectl_lws.cluster.kube.resources import JOBS
from kubectl_lws.cluster.pod.health import Health
from kubectl_lws.cluster.state.edits import Steering
from kubectl_lws.cluster.write.owners import owner_reference
from kubectl_lws.errors import ClusterError
from kubectl_lws.objects import Obj, annotations_of, dig, name_of, namespace_of, put
from kubectl_lws.render.job import START_SECONDS
from kubectl_lws.text import shorten

_NOT_BEGUN = "RolloutNotBegun"
_LONGEST_MESSAGE = 2000
# How often a running driver extends the Job's activeDeadlineSeconds.
_HEARTBEAT_SECONDS = 60


class OwnJob:
    """Every write names the UID, since a sync may have put another Job under the same name."""

    def __init__(self, api: Api, obj: Obj) -> None:
        self._api, self._obj = api, obj
        self._uid: str = obj["metadata"]["uid"]
        self._next_heartbeat = 0.0

    @property
    def failure(self) -> str:
        return str(self._failure_condition().get("message", ""))

    @property
    def failed_to_begin(self) -> bool:
        return self._failure_condition().get("reason") == _NOT_BEGUN

    def _failure_condition(self) -> Obj:
        conditions = dig(self._obj, "status", "conditions") or ()
        return next((c for c in conditions if c["type"] in ("FailureTarget", "Failed")), {})

    def refresh(self) -> bool:
        """Returns whether the Job is still there."""
        found = self._api.get(JOBS, namespace_of(self._obj), name_of(self._obj))
        if not found or found["metadata"]["uid"] != self._uid or "deletionTimestamp" in found["metadata"]:
            return False
        self._obj = found
        return True

    def report(self, health: Health, *, watched: bool = False) -> None:
        """With `watched`, Argo CD's health check prefers this report to the Job's own conditions."""
        annotations = {keys.HEALTH: health.status, keys.MESSAGE: shorten(health.message, _LONGEST_MESSAGE)}
        annotations |= {keys.WATCHED: "true"} if watched else {}
        if not annotations.items() <= annotations_of(self._obj).items():
            self._patch({"metadata": {"annotations": annotations}})

    def take_retry(self) -> bool:
        """Whether the action `retry` was run on the Job. Clears the request."""
        if (request := annotations_of(self._obj).get(keys.REQUEST)) is not None:
            self._patch({"metadata": {"annotations": {keys.REQUEST: None}}})
        return request == Steering.RETRY

    def extend_deadline(self) -> None:
        now = self._api.clock.now()
        if now >= self._next_heartbeat and dig(self._obj, "spec", "activeDeadlineSeconds"):
            since = dig(self._obj, "status", "startTime") or self._obj["metadata"]["creationTimestamp"]
            running = max(0, now - seconds_of(since))
            self._patch({"spec": {"activeDeadlineSeconds": int(running) + START_SECONDS}})
            self._next_heartbeat = now + _HEARTBEAT_SECONDS

    def fail(self, message: str, *, begun: bool = True) -> None:
        """Has the Job controller fail the Job with this message, and stop its pod. Otherwise Argo CD would
        show only that the Job has reached its backoff limit."""
        condition = {
            "type": "FailureTarget",
            "status": "True",
            "reason": "RolloutFailed" if begun else _NOT_BEGUN,
            "message": shorten(message, _LONGEST_MESSAGE),
            "lastTransitionTime": timestamp(self._api.clock.now()),
        }
        patch = {"metadata": {"uid": self._uid}, "status": {"conditions": [condition]}}
        self._api.patch(
            JOBS, namespace_of(self._obj), name_of(self._obj), "merge", patch, subresource="status"
        )

    def set_owner(self, owner: Obj) -> None:
        self._patch({"metadata": {"ownerReferences": [owner]}})

    def start_watcher(self, watcher: Obj) -> None:
        """This Job owns the watcher, so the next sync deletes both."""
        owner = owner_reference(self._obj)
        name = f"{name_of(self._obj).rpartition('-')[0]}-w{self._uid[:4]}"
        watcher = put(
            watcher, ("metadata",), {**watcher["metadata"], "name": name, "ownerReferences": [owner]}
        )
        try:
            self._api.create(JOBS, namespace_of(self._obj), watcher)
        except Stale:
            # An earlier pod of this Job has already created it.
            return
        except ClusterError as error:
            raise ClusterError(f"cannot start the watcher {name}: {error}") from None

    def _patch(self, patch: Obj) -> None:
        patch = put(patch, ("metadata", "uid"), self._uid)
        self._obj = self._api.patch(JOBS, namespace_of(self._obj), name_of(self._obj), "merge", patch)


def find_job(api: Api, namespace: str, name: str, input_hash: str | None = None) -> OwnJob:
    found = api.get(JOBS, namespace, name)
    if found is None or annotations_of(found).get(keys.INPUT_HASH) != input_hash:
        raise ClusterError(f"the Job {name} is gone, or a newer sync has replaced it")
    return OwnJob(api, found)
