"""What a driver tells the cluster about itself: the record, the phase on each LWS, and Events."""

import time
from collections.abc import Callable
from contextlib import suppress
from copy import deepcopy

from kubectl_lws import keys
from kubectl_lws.cluster.census import updated_sizes
from kubectl_lws.cluster.kube.api import EVENTS, ApiError
from kubectl_lws.cluster.observer import Observer, Snapshot
from kubectl_lws.cluster.record import COMPLETE, FAILED, PROGRESSING, Record, change_record, decode, timestamp
from kubectl_lws.cluster.status import conditions_of, summarise
from kubectl_lws.cluster.writes import LwsWriter
from kubectl_lws.objects import Obj, annotations_of, dig, name_of
from kubectl_lws.rollout.fleet import Fleet


class Journal:
    def __init__(self, writer: LwsWriter, observer: Observer) -> None:
        self.writer, self.observer, self.dset = writer, observer, writer.dset
        self._stored: Obj | None = observer.snapshot().state
        self.record = decode(self._stored)

    def follow(self, snapshot: Snapshot) -> None:
        """Take in what `rollout pause` and the like wrote. If the record is lost, ours goes on."""
        if snapshot.state is not None and snapshot.state is not self._stored:
            self._stored, stored = snapshot.state, snapshot.record()
            self.record = stored if stored.generation else self.record

    def change(self, edit: Callable[[Record], None]) -> None:
        def restore_and_edit(record: Record) -> None:
            if not record.generation:
                vars(record).update(vars(deepcopy(self.record)))
            edit(record)

        writer, dset = self.writer, self.dset
        stored = change_record(
            writer.api, dset.namespace, dset.name, restore_and_edit, fallback=Record(), owner=writer.owner
        )
        assert stored
        self.observer.states.note(stored)
        self._stored, self.record = stored, decode(stored)

    def begin(self, fleet: Fleet, targets: dict[str, int]) -> None:
        dset, manifests = self.dset, self.dset.resolved()

        def edit(record: Record) -> None:
            last = record.history[-1] if record.history else {}
            record.sizes, record.targets = updated_sizes(dset, fleet), targets
            if last.get("manifests") == manifests:
                return
            record.generation += 1
            record.failure = {}
            same = (last.get("revision"), last.get("strategy")) == (dset.revision, dset.strategy)
            if not same or _steps(last["manifests"]) != _steps(manifests):
                record.steps_passed, record.pause_since = 0, 0.0
            if not same and not record.finished:
                record.paused = False
                last["outcome"] = FAILED if record.phase == FAILED else "Superseded"
            record.phase, record.message = PROGRESSING, self.writer.moving[keys.MESSAGE]
            entry = {
                "number": last["number"] if same else last.get("number", 0) + 1,
                "revision": dset.revision,
                "strategy": dset.strategy,
                "time": last.get("time") if same else timestamp(time.time()),
                "outcome": PROGRESSING,
                "manifests": manifests,
            }
            earlier = (
                e
                for e in record.history
                if (e["revision"], e.get("strategy")) != (dset.revision, dset.strategy)
            )
            record.history = [*earlier, entry]

        self.change(edit)

    def mark(
        self, snapshot: Snapshot, phase: str, message: str, failure: dict[str, int] | None = None
    ) -> None:
        """Publish the phase, writing only where it differs."""
        before = self.record.phase, self.record.message

        def edit(record: Record) -> None:
            record.phase, record.message = phase, message
            record.failure = failure or (record.failure if phase == PROGRESSING else {})
            if record.history:
                record.history[-1]["outcome"] = phase
            if record.finished:
                record.targets, record.pause_since = {}, 0.0
            record.conditions = conditions_of(
                summarise(snapshot, record, self.dset), record.conditions, time.time()
            )

        flipped = conditions_of(
            summarise(snapshot, self.record, self.dset), self.record.conditions, time.time()
        )
        if (
            before != (phase, message)
            or flipped != self.record.conditions
            or failure
            or (self.record.targets and phase == COMPLETE)
        ):
            self.change(edit)
        if before[0] != phase:
            self.event(snapshot, f"Rollout{phase}", message)
        for live in snapshot.lws.values():
            if not live.deleted:
                self.writer.announce(live, phase, message)

    def event(self, snapshot: Snapshot, reason: str, message: str) -> None:
        """On the first role's LWS, where `kubectl describe` shows it."""
        live = snapshot.lws.get(self.dset.lws_name(0, self.dset.roles[0]))
        subject = live.obj if live else {**(self._stored or {}), "apiVersion": "v1", "kind": "ConfigMap"}
        reference = {"apiVersion": subject["apiVersion"], "kind": subject["kind"], "name": name_of(subject)}
        now = timestamp(time.time())
        event = {
            "metadata": {
                "name": f"{self.dset.name}.{time.time_ns():x}",
                "labels": keys.owned_labels(self.dset.name),
            },
            "involvedObject": {
                **reference,
                "namespace": self.dset.namespace,
                "uid": dig(subject, "metadata", "uid"),
            },
            "type": "Warning" if reason.endswith(FAILED) else "Normal",
            "reason": reason,
            "message": message[:1000],
            "source": {"component": keys.TOOL},
            "firstTimestamp": now,
            "lastTimestamp": now,
            "count": 1,
        }
        # An Event is never worth a rollout.
        with suppress(ApiError):
            self.writer.api.create(EVENTS, self.dset.namespace, event)


def _steps(manifests: list[Obj]) -> str | None:
    return annotations_of(manifests[0]).get(f"{keys.PREFIX}steps")
