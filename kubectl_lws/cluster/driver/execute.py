"""Carries out the actions that `decide` chose. It makes no choices of its own."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import assert_never

from kubectl_lws.cluster.driver import actions
from kubectl_lws.cluster.driver.autoscaling import Autoscaling
from kubectl_lws.cluster.driver.mode import Mode
from kubectl_lws.cluster.driver.rendered import RenderedSet
from kubectl_lws.cluster.driver.tracker import Tracker
from kubectl_lws.cluster.gates.checks import check_statuses, notice_of
from kubectl_lws.cluster.gates.measurer import Measurer
from kubectl_lws.cluster.kube.api import Api
from kubectl_lws.cluster.observe.memory import Turn
from kubectl_lws.cluster.observe.observer import Observer
from kubectl_lws.cluster.observe.snapshot import Snapshot, Written
from kubectl_lws.cluster.state import edits
from kubectl_lws.cluster.state.analysis import add_measurement
from kubectl_lws.cluster.state.store import RecordStore
from kubectl_lws.cluster.status.outcome import Notice
from kubectl_lws.cluster.write.deletion_cost import DeletionCosts
from kubectl_lws.cluster.write.lws import LwsWriter
from kubectl_lws.cluster.write.owners import set_config_owner
from kubectl_lws.cluster.write.pod_groups import PodGroupWriter
from kubectl_lws.cluster.write.pull_pods import PullPods


class Executor:
    def __init__(
        self, api: Api, observer: Observer, wanted: RenderedSet, mode: Mode, warn: Callable[[str], None]
    ) -> None:
        self._api, self._wanted = api, wanted
        dset, snapshot, sources = wanted.dset, observer.snapshot(), observer.sources
        self.store = RecordStore(api, snapshot.key, wanted.owner, on_write=sources.states.note)
        self.store.follow(snapshot.state)
        self.lws = LwsWriter(api, dset.namespace, on_write=sources.lws.note, spared=wanted.spared)
        self._pod_groups = PodGroupWriter(api, dset, wanted.owner, mark=lambda obj: mode.mark(obj, dset))
        self.autoscaling = Autoscaling(api, dset, observer, self.store, warn)
        self._written, self._costs = Written(), DeletionCosts(api, warn)
        self.pull_pods = PullPods(api, snapshot.key, warn)
        self._tracker = Tracker(api, wanted.dset.namespace, warn)
        self._measurer, self._notices = Measurer(api), list[Notice]()

    def complete(self, snapshot: Snapshot, turn: Turn) -> Snapshot:
        """Adds what is known only from earlier passes, and from our own writes."""
        snapshot = replace(self._tracker.follow(snapshot, turn), pre_pulls=self.pull_pods.follow())
        known = self._written.replicas
        replicas = {
            live.uid: live.replicas if live.resized_by_us else known.get(live.uid, live.replicas)
            for live in snapshot.lws.values()
        }
        self._written, whole_load = replace(self._written, replicas=replicas), self.autoscaling.whole_load
        return replace(
            snapshot, pod_groups=self._pod_groups.names(), written=self._written, whole_load=whole_load
        )

    @property
    def needs_fresh_snapshot(self) -> bool:
        return self._measurer.needs_fresh_snapshot

    def remembering(self, snapshot: Snapshot) -> Snapshot:
        return replace(snapshot, memory=self._tracker.memory)

    def execute(self, todo: Sequence[actions.Action], snapshot: Snapshot) -> list[Notice]:
        """Returns what came of the measurements that have ended."""
        self._pod_groups.follow(snapshot)
        self._measurer.needs_fresh_snapshot = False
        for action in todo:
            self._execute(action, snapshot)
        notices, self._notices = self._notices, []
        return notices

    def _execute(self, action: actions.Action, snapshot: Snapshot) -> None:
        match action:
            case actions.CreateLws():
                self.lws.create(action.obj)
            case actions.PatchLws():
                self._patch(action)
            case actions.DeleteLws():
                self._pod_groups.release(action.live, None)
                self.lws.delete(action.live, wait_for_pods=not action.live.stuck_pods(snapshot.at))
            case actions.DeleteLeader():
                self.lws.delete_leader(action.pod)
                if isinstance(action, actions.RecreateOnBaseline):
                    self._written = replace(
                        self._written, recreated=self._written.recreated | {action.pod.uid}
                    )
            case actions.MarkForScaleDown():
                self._costs.mark(action.live, action.groups)
            case actions.StartPull():
                self.pull_pods.start(action.obj, action.pull, snapshot.state)
            case actions.RememberShortages():
                self._tracker.remember(action.shortages)
            case actions.RecordServed():
                self.store.edit(lambda record: edits.note_served(record, action.revisions))
            case actions.ProvidePodGroups():
                self._pod_groups.provide(action.slice, action.role, action.ordinals, snapshot)
            case actions.ExtendOldPodGroups():
                self._pod_groups.extend_old(action.live, action.ordinals)
            case actions.PrunePodGroups():
                self._pod_groups.prune(snapshot, self._wanted.pod_groups, pinned=action.pinned)
            case actions.SetConfigOwner():
                set_config_owner(self._api, self._wanted.dset, action.configs, action.owner)
            case actions.RecordRequest():
                self.store.edit(lambda record: edits.steer(record, action.request, snapshot.at))
            case actions.PassSteps():
                self.store.edit(lambda record: edits.pass_steps(record, start=action.start, end=action.end))
            case actions.StartPause():
                self.store.edit(lambda record: edits.start_pause(record, step=action.step, now=action.at))
            case actions.RecordKeptConfigs():
                self.store.edit(lambda record: edits.keep_configs(record, action.configs))
            case actions.Measure():
                self._measure(action, snapshot)
            case actions.RememberRefusal():
                self._tracker.remember_refusal(action.role, action.size)
            case actions.RememberUnfit():
                self._tracker.remember_unfit(action.role, action.size)
            case actions.Ask():
                self.autoscaling.ask(action.role, action.size)
            case actions.RecordTarget():
                self.store.edit(
                    lambda record: edits.set_target(record, action.role, action.size, action.revision)
                )
            case _:
                assert_never(action)

    def _measure(self, action: actions.Measure, snapshot: Snapshot) -> None:
        check, stop = action.check, action.subject.step
        if result := self._measurer.poll(check, action.subject, snapshot):
            [before] = check_statuses(self.store.record, stop, [check])
            self.store.edit(
                lambda record: add_measurement(record, stop, check, result.measurement, at=result.at)
            )
            [after] = check_statuses(self.store.record, stop, [check])
            self._notices += filter(None, [notice_of(before, after)])

    def _patch(self, action: actions.PatchLws) -> None:
        if action.change.spec:
            self._tracker.room_freed()
            self._pod_groups.release(action.live, action.change.spec)
        result, uid, written = self.lws.patch(action.live, action.change), action.live.uid, self._written
        written = (
            replace(written, replicas={**written.replicas, uid: result["spec"].get("replicas", 1)})
            if action.change.spec
            else written
        )
        if isinstance(action, actions.Hold | actions.Resize | actions.Restore):
            written = replace(written, templates=written.templates | {uid})
        if isinstance(action, actions.Restore):
            written = replace(written, restored={**written.restored, uid: result["metadata"]["generation"]})
        self._written = written
