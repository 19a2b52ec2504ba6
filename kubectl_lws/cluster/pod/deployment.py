"""The driver in the Deployment that `--driver deployment` renders.

It rolls its input out once. After that it looks after whatever set was last applied, so that a restart of its
pod never takes back an `undo`, a `scale` or a rejection. The record says which input has begun.
"""

import threading
from collections.abc import Callable
from typing import NamedTuple

from kubectl_lws import keys
from kubectl_lws.cluster.driver.mode import Mode
from kubectl_lws.cluster.driver.rendered import rendered_set
from kubectl_lws.cluster.kube.api import Api
from kubectl_lws.cluster.kube.resources import CONFIG_MAPS, Key, resource_of
from kubectl_lws.cluster.observe import drift
from kubectl_lws.cluster.observe.appliers import applier_of, is_listed
from kubectl_lws.cluster.observe.observer import Observer
from kubectl_lws.cluster.observe.ownership import controller_of
from kubectl_lws.cluster.observe.snapshot import Snapshot
from kubectl_lws.cluster.pod import owners
from kubectl_lws.cluster.pod.health import Health, Status, while_driven
from kubectl_lws.cluster.pod.mode import InPod
from kubectl_lws.cluster.pod.watcher import has_request
from kubectl_lws.cluster.state.codec import decode
from kubectl_lws.cluster.state.edits import begin_again, is_of, note_input
from kubectl_lws.cluster.state.history import rendering_of
from kubectl_lws.cluster.state.lease import holder
from kubectl_lws.cluster.state.record import Phase, Record
from kubectl_lws.cluster.state.rejection import Attempt, is_rejected, rejected_entry
from kubectl_lws.cluster.state.store import RecordStore, edit_record
from kubectl_lws.cluster.status.outcome import Outcome
from kubectl_lws.cluster.status.summary import Summary
from kubectl_lws.cluster.write.autoscalers import live_autoscalers
from kubectl_lws.cluster.write.events import record_event
from kubectl_lws.cluster.write.protection import fleet_objects, write_metadata
from kubectl_lws.errors import ClusterError, InputError, bad_input
from kubectl_lws.manifests.yaml.reader import Reader
from kubectl_lws.model.autoscalers import scale_target
from kubectl_lws.model.types import DisaggregatedSet
from kubectl_lws.objects import Obj, annotate, annotations_of, dig, labels_of, name_of, put
from kubectl_lws.render.core import Rendering, render, render_set
from kubectl_lws.render.deployment import INPUT_FILE
from kubectl_lws.render.job import SET_FILE
from kubectl_lws.render.protection import KEEP, is_never_pruned


class OwnPod(NamedTuple):
    name: str
    uid: str
    input_hash: str
    # Set while the pod is to be Ready.
    ready: threading.Event


class Deployed:
    """The watcher's host."""

    failure, bring_back = "", "applying its file, or a change to its input, brings it back"
    # An idle pod makes no requests.
    owners_seconds = threading.TIMEOUT_MAX

    def __init__(
        self,
        api: Api,
        rendering: Rendering,
        pod: OwnPod,
        drive: Callable[[Rendering, Mode], int],
        say: Callable[[str], None],
    ) -> None:
        self._api, self._rendering, self._pod, self._drive, self._say = api, rendering, pod, drive, say
        [self._dset] = rendering.sets
        self._key = Key(namespace=self._dset.namespace, name=self._dset.name)
        # Whether the fleet was here before this input, which must then not own it.
        self._moved = False
        # The LWS as they were when they last matched the set, and the last failure that got an Event.
        self._matching: set[tuple[str, int]] | None = None
        self._reported = self._source_uid = ""

    def start(self) -> None:
        """A fleet that was moved back to Flux or Helm may be moved in again by the very same input. That
        differs from a restart of the pod in that the input's ConfigMap is a new one."""
        self._source_uid = dig(self._source(), "metadata", "uid") or ""
        is_new = self._source_uid != self._record().input.source
        if is_new and any(map(is_listed, fleet_objects(self._api, self._dset))):
            edit_record(self._api, self._key, lambda now: begin_again(now, self._pod.input_hash))

    def exists(self) -> bool:
        return True

    def take_retry(self) -> bool:
        return False

    def needs_driver(self, snapshot: Snapshot) -> bool:
        record, driven = snapshot.record(), holder(snapshot.lease, snapshot.at)
        if record.input.begun != self._pod.input_hash:
            # A running driver writes a lost record again.
            return bool(record.generation or not driven)
        if driven:
            return False
        if has_request(snapshot) or (record.rejection and not record.rejection.settled):
            return True
        if record.phase == Phase.FAILED:
            # An error of the cluster may pass. A failed release waits for a person.
            return not record.failure and (not record.rejection or record.stable is record.history[-1])
        return not record.finished or self._has_drifted(snapshot)

    def _has_drifted(self, snapshot: Snapshot) -> bool:
        lives = snapshot.lws
        # A tool that applies an LWS again is taking the fleet back, and is about to delete this pod.
        if _generations(snapshot) == self._matching or _listed(snapshot):
            return False
        entry = snapshot.record().history[-1]
        [dset] = rendering_of(snapshot.namespace, entry, entry.manifests).sets
        wanted = rendered_set(dset, render_set(dset))
        for name in wanted.lws:
            if name not in lives or drift.spec_differs(lives[name].obj, wanted.expected(lives[name])):
                return True
        self._matching = _generations(snapshot)
        return False

    def drive(self, attempt: Attempt) -> None:
        record = self._record()
        try:
            if record.input.begun != self._pod.input_hash:
                self._begin(record)
            else:
                entry = rejected_entry(record) or record.history[-1]
                self._run(rendering_of(self._key.namespace, entry, entry.manifests), attempt, record)
        finally:
            if not self._api.stop.is_set():
                snapshot = Observer(self._api, *self._key).snapshot()
                whole = snapshot.record().finished and len(snapshot.lws) >= len(self._dset.lws_names)
                self._matching = _generations(snapshot) if whole else None

    def _begin(self, record: Record) -> None:
        api, input_hash = self._api, self._pod.input_hash
        if dig(self._source(), "data", INPUT_FILE) != input_hash:
            raise ClusterError("a newer input has replaced this pod's")
        try:
            self._adopt(record)
            self._prune_autoscalers()
            self._run(self._rendering, Attempt.BY_HAND, record)
        except (ClusterError, InputError) as error:
            if not api.stop.is_set() and self._record().input.begun != input_hash:
                cause = str(error)
                store = RecordStore(api, self._key, None, on_write=lambda obj: None)
                store.edit(lambda now: note_input(now, refused=input_hash, cause=cause))
            raise

    def _run(self, rendering: Rendering, attempt: Attempt, record: Record) -> None:
        mode = _InDeployment(self, self._owners(record))
        mode.attempt = attempt
        self._drive(rendering, mode)

    def _adopt(self, record: Record) -> None:
        """Takes Flux's and Helm's labels off the fleet. If they are back at the next input, that tool still
        lists it."""
        fleet = [obj for obj in fleet_objects(self._api, self._dset) if not controller_of(obj)]
        listed = [obj for obj in fleet if is_listed(obj)]
        self._moved |= bool(listed or (fleet and not record.input.begun))
        if listed:
            edit_record(self._api, self._key, lambda now: note_input(now, protected=self._pod.input_hash))
            cause = f"{applier_of(listed[0])} has applied {name_of(listed[0])} itself"
            self._say(f"{self._key.name}: {cause}, so removing the set keeps the fleet until a later input")
        for obj in listed:
            # The takeover of an imported LWS gives it our labels.
            ours = {keys.MANAGED_BY: keys.TOOL} if keys.NAME in labels_of(obj) else {}
            labels = {**dict.fromkeys(keys.FLUX_LABELS), **ours}
            write_metadata(self._api, obj, {"labels": labels, "annotations": KEEP})

    def _autoscalers(self) -> list[Obj]:
        found = live_autoscalers(self._api, self._key.namespace)
        return [obj for obj in found if annotations_of(obj).get(keys.ONLY_FOR) == self._key.name]

    def _prune_autoscalers(self) -> None:
        wanted = {(document.data["kind"], name_of(document.data)) for _, document in self._dset.autoscalers}
        for obj in self._autoscalers():
            if (obj["kind"], name_of(obj)) not in wanted:
                self._api.delete(
                    resource_of(obj), self._key.namespace, name_of(obj), obj["metadata"]["uid"], "Background"
                )

    def note_begun(self, record: Record, attempt: Attempt) -> Record:
        if attempt is not Attempt.BY_HAND:
            return record
        protected = self._pod.input_hash if self._moved else record.input.protected
        record = note_input(record, begun=self._pod.input_hash, source=self._source_uid, done=False)
        return note_input(record, protected=protected, refused="", cause="")

    def _owners(self, record: Record) -> list[Obj]:
        if self._moved or record.input.protected or is_never_pruned(self._dset.document.data):
            return []
        return owners.find_rbac_owners(self._api, *self._key)

    def keep_owners(self) -> None:
        def attempt() -> None:
            snapshot = Observer(self._api, *self._key).snapshot()
            record = snapshot.record()
            # Until this input has begun, it is not known whether a tool still lists the fleet.
            if record.input.begun != self._pod.input_hash and snapshot.lws:
                return
            wanted = [] if _listed(snapshot) else self._owners(record)
            owners.claim(self._api, self._dset, snapshot, wanted, tracked=())
            for obj in self._autoscalers():
                owners.set_owners(self._api, obj, snapshot, wanted)

        try:
            self._api.despite_conflicts(attempt)
        except ClusterError as error:
            self._say(f"warning: {self._key.name}: {error}")

    def report(self, health: Health, snapshot: Snapshot) -> None:
        record, input_hash = snapshot.record(), self._pod.input_hash
        accepted = record.input.begun == input_hash and not is_rejected(record, self._dset)
        ends_here = accepted and record.finished and is_of(record.history[-1], self._dset)
        if ends_here and not record.input.done:
            later = record.input.protected != input_hash and record.phase == Phase.COMPLETE
            protected = "" if later else record.input.protected
            edit_record(self._api, self._key, lambda now: note_input(now, done=True, protected=protected))
            # Before the pod is Ready, since whoever waits for that may uninstall the set next.
            self.keep_owners()
        elif any(owners.rbac_owners_of(obj, self._key.name) for obj in _listed(snapshot)):
            self.keep_owners()
        (self._pod.ready.set if ends_here or (accepted and record.input.done) else self._pod.ready.clear)()
        self.show(health if not (record.input.done and accepted) else None)

    def show(self, health: Health | None) -> None:
        """A failure goes into the pod's Events, where whoever waits for the Deployment looks first."""
        message = health.message if health and health.status is Status.DEGRADED else ""
        if message and message != self._reported:
            pod = {
                "apiVersion": "v1",
                "kind": "Pod",
                "metadata": {"name": self._pod.name, "uid": self._pod.uid},
            }
            record_event(self._api, self._key, pod, "RolloutFailed", message, warning=True)
        self._reported = message

    def _source(self) -> Obj | None:
        return self._api.get(CONFIG_MAPS, self._key.namespace, keys.base_name(self._key.name))

    def _record(self) -> Record:
        return decode(self._api.get(CONFIG_MAPS, self._key.namespace, keys.state_name(self._key.name)))


def _listed(snapshot: Snapshot) -> list[Obj]:
    return [live.obj for live in snapshot.lws.values() if is_listed(live.obj)]


def _generations(snapshot: Snapshot) -> set[tuple[str, int]]:
    return {(live.uid, live.generation) for live in snapshot.lws.values()}


class _InDeployment(InPod):
    def __init__(self, host: Deployed, rbac_owners: list[Obj]) -> None:
        self._host, self._owners, self._claimed = host, rbac_owners, False

    def mark(self, obj: Obj, dset: DisaggregatedSet) -> Obj:
        obj = annotate(obj, {keys.ONLY_FOR: dset.name}) if scale_target(obj, keys.LWS_KIND) else obj
        return put(obj, ("metadata", "ownerReferences"), self._owners) if self._owners else obj

    def note_begun(self, record: Record) -> Record:
        return self._host.note_begun(record, self.attempt)

    def report_progress(self, summary: Summary, outcome: Outcome) -> None:
        self._host.show(while_driven(summary))
        # On a first rollout, the record and the Lease exist only now, and need their owners.
        if not self._claimed and outcome.counts:
            self._claimed = True
            self._host.keep_owners()


def read_input(api: Api, namespace: str, name: str, input_hash: str) -> Rendering:
    """From the API and no mount, which a kubelet may serve from its cache for minutes."""
    source = keys.base_name(name)
    while dig(found := api.get(CONFIG_MAPS, namespace, source), "data", INPUT_FILE) != input_hash:
        api.on_retry(f"waiting for the ConfigMap {source} to hold the input {input_hash}")
        api.sleep(1)
    reader = Reader()
    documents = reader.read(dig(found, "data", SET_FILE).encode(), f"the ConfigMap {source}")
    rendering = render(documents, reader.findings, {}, namespace, driven=True)
    if [(dset.namespace, dset.name) for dset in rendering.sets] != [(namespace, name)]:
        cause = f"it is not the set {name} in the namespace {namespace}, where its driver runs"
        raise bad_input(f"the ConfigMap {source}", cause, "set names and namespaces before you render")
    return rendering
