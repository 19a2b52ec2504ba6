"""The end of a rollout: removes what the set no longer has, and waits until it is gone."""

from kubectl_lws import keys
from kubectl_lws.cluster.driver.actions import (
    Action,
    Decision,
    DeleteLws,
    PrunePodGroups,
    RecordKeptConfigs,
    SetConfigOwner,
    report,
)
from kubectl_lws.cluster.driver.rendered import RenderedSet
from kubectl_lws.cluster.driver.resize import set_replicas
from kubectl_lws.cluster.observe.lws import LiveLws
from kubectl_lws.cluster.observe.snapshot import Snapshot
from kubectl_lws.cluster.state.record import Record
from kubectl_lws.cluster.status.causes import stuck_pods
from kubectl_lws.cluster.status.outcome import Notice, Reason
from kubectl_lws.model.mounts import configs_of_set
from kubectl_lws.rollout.groups.cohorts import Cohort
from kubectl_lws.text import count


def finish(wanted: RenderedSet, snapshot: Snapshot, record: Record, cohorts: list[Cohort]) -> Decision:
    leaving = _leaving(snapshot, cohorts)
    if wait := _wait_for_removals(snapshot, leaving):
        return wait.after(
            [a for live in leaving if not live.deleted for a in _remove(wanted, live, snapshot)]
        )
    revision = wanted.dset.revision
    if old := sum(role.old for cohort in cohorts for role in cohort.state.roles):
        cause = f"revision {revision} is pinned, with {count(old, 'group')} left on an older one"
        fix = "raise or remove canary.percent" if wanted.dset.canary else "lower or remove the partition"
        end = report(Reason.PINNED, f"{cause}; {fix} to go on")
    else:
        end = report(Reason.COMPLETE, f"revision {revision} is rolled out")
    warnings = tuple(Notice(reason=each.reason, message=each.text) for each in stuck_pods(snapshot))
    configs = _keep_configs(wanted, snapshot, record, pinned=bool(old))
    return end.noting(warnings).after([PrunePodGroups(pinned=bool(old)), *configs])


def _leaving(snapshot: Snapshot, cohorts: list[Cohort]) -> list[LiveLws]:
    """The LWS of removed slices and roles, and those that have drained."""
    kept = set()
    for cohort in cohorts:
        for slice_role in cohort.slice_roles:
            kept.add(slice_role.name)
            kept.update(
                old.name for old in slice_role.draining if old.groups or old.revision in cohort.state.order
            )
    return [live for live in snapshot.lws.values() if live.name not in kept]


def _remove(wanted: RenderedSet, live: LiveLws, snapshot: Snapshot) -> list[Action]:
    """Deleting an LWS stops all its pods at once. A scale-down keeps the workers until their leader has
    finished its requests, so that comes first."""
    groups = (group for group in live.groups.values() if not group.stuck_pod(snapshot.at))
    if not any(len(group.pods) > 1 and any(pod.is_leader for pod in group.pods) for group in groups):
        return [DeleteLws(live=live)]
    return set_replicas(wanted, live, 0, {keys.INITIAL_REPLICAS: "0"}) if live.replicas else []


def _wait_for_removals(snapshot: Snapshot, leaving: list[LiveLws]) -> Decision | None:
    """A group that does not finish terminating is not waited for, since that may take for ever."""
    removed = (
        group
        for live in snapshot.lws.values()
        for group in (live.groups.values() if live in leaving else live.surplus)
    )
    if groups := sum(not group.stuck_pod(snapshot.at) for group in removed):
        return report(Reason.TERMINATING, f"waiting for {count(groups, 'removed group')} to terminate")
    if leaving:
        return report(Reason.TERMINATING, f"waiting for {leaving[0].name} to be deleted")
    # Workers can outlive their LWS, and their PodGroup must outlive them. A look-alike's pods have a leader.
    for group in snapshot.orphaned_groups:
        for pod in () if group.stuck_pod(snapshot.at) else group.pods:
            if group.leader is None or pod.pod_group in snapshot.pod_groups:
                return report(
                    Reason.SETTLING, f"waiting for the pod {pod.name} of a deleted LWS to terminate"
                )
    return None


def _keep_configs(wanted: RenderedSet, snapshot: Snapshot, record: Record, *, pinned: bool) -> list[Action]:
    """Under a pin, keeps the ConfigMaps and Secrets that only the old groups name from being pruned. The
    record lists them, so that any later driver can let them go."""
    if pinned and not wanted.owner:
        return []
    used = {config for pod in snapshot.lws_pods for config in pod.configs} if pinned else set()
    needed = tuple(sorted(used - configs_of_set(wanted.dset)))
    actions: list[Action] = []
    if unneeded := tuple(config for config in record.kept if config not in needed):
        actions.append(SetConfigOwner(configs=unneeded, owner=None))
    if needed != record.kept:
        actions.append(RecordKeptConfigs(configs=needed))
    if needed:
        actions.append(SetConfigOwner(configs=needed, owner=wanted.owner))
    return actions
