"""Uses dry runs to learn how admission would change the render of each existing LWS.

One LWS stands for all slices of its role. So a role costs one dry run, and a second if it differs from its
render. Each slice gets its own only if admission would change a running template.
"""

from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial

from kubectl_lws import keys
from kubectl_lws.cluster.kube.access import Access
from kubectl_lws.cluster.kube.api import Api
from kubectl_lws.cluster.kube.errors import ApiError
from kubectl_lws.cluster.kube.resources import LWS
from kubectl_lws.cluster.observe import drift
from kubectl_lws.cluster.observe.expected import expected
from kubectl_lws.cluster.observe.fleet import fleet_of
from kubectl_lws.cluster.observe.lws import LiveLws
from kubectl_lws.cluster.observe.snapshot import Snapshot
from kubectl_lws.cluster.state.record import Phase
from kubectl_lws.cluster.write.lws import MAKE_IT_STABLE, ON_EVERY_WRITE, LwsWriter, change_of
from kubectl_lws.diff.report import Change
from kubectl_lws.errors import Fault
from kubectl_lws.model.revision.updates import update_refusals, update_warnings
from kubectl_lws.model.types import DisaggregatedSet
from kubectl_lws.objects import Obj, annotations_of, bare, labels_of, mapping_at, name_of, put, with_changes
from kubectl_lws.render.lws import at_full_size
from kubectl_lws.rollout.groups.cohorts import cohorts_of

_NO_DRY_RUN = (
    "without permission to patch LeaderWorkerSets there is no dry run, so this assumes that the server "
    "accepts the change, and that a field which came with the last render, or has no manager, is a default"
)


@dataclass(kw_only=True)
class Review:
    # By role, the results of the dry runs.
    answers: dict[str, list[Obj]] = field(default_factory=dict)
    # By name, for each rendered LWS that exists: the render plus what the server adds.
    expected: dict[str, Obj] = field(default_factory=dict)
    # The LWS to leave alone: they need no change, and any write would restart their pods.
    spared: set[str] = field(default_factory=set)
    # Old LWS whose template any write would change, so that they must drain behind a partition.
    rewritten: set[str] = field(default_factory=set)
    refusals: list[Fault] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    # The server's refusal of a write that the rollout needs.
    error: ApiError | None = None


class Reviewer:
    def __init__(self, api: Api) -> None:
        self._api, self._access = api, Access(api)

    def review(self, dset: DisaggregatedSet, rendered: list[Obj], snapshot: Snapshot) -> Review:
        renders = _final_renders(dset, rendered, snapshot)
        lives = [live for live in snapshot.lws.values() if not live.deleted]
        lives.sort(key=lambda live: live.slice)
        may_dry_run = not lives or self._access.can("patch", LWS, dset.namespace)
        review = Review(warnings=[] if may_dry_run else [_NO_DRY_RUN])
        for role in dset.roles:
            slices = [live for live in lives if live.name in renders and live.role == role.name]
            if slices and may_dry_run:
                self._dry_run_role(review, dset, slices, renders)
            for live in slices:
                answers = review.answers.get(role.name, ())
                review.expected[live.name] = expected(renders[live.name], live.obj, answers)
        for live in lives:
            if may_dry_run and live.name not in renders and live.replicas and live.slice == 0:
                with suppress(ApiError):
                    self._dry_run_old_lws(review, live)
        _check_updates(review, snapshot)
        return review

    def _dry_run_role(
        self, review: Review, dset: DisaggregatedSet, slices: list[LiveLws], renders: dict[str, Obj]
    ) -> None:
        first = slices[0]
        rendered, answers = renders[first.name], review.answers.setdefault(first.role, [])
        if any(_differs(live, renders[live.name]) for live in slices):
            # A quota or a naming rule may refuse this LWS. It is never really created, so that is no fault.
            with suppress(ApiError):
                answers.append(self._created(dset, rendered))
        wanted = expected(rendered, first.obj, answers)
        try:
            updated = self._updated(first, wanted)
            altered = drift.template_differs(updated, wanted)
            changes_every_time = altered and drift.template_differs(self._updated(first, updated), updated)
            rewritten = [
                live
                for live in (slices if altered else ())
                if not drift.template_differs(live.obj, expected(renders[live.name], live.obj, answers))
                and self._any_write_restarts(live)
            ]
        except ApiError as error:
            if drift.spec_differs(first.obj, wanted):
                review.error = review.error or error
            return
        answers.append(updated)
        for live in slices if changes_every_time else rewritten:
            wanted = expected(renders[live.name], live.obj, answers)
            if not _needs_write(live, wanted):
                review.spared.add(live.name)
                review.warnings.append(f"{_rewritten(live)}, so the next write to it will restart its pods")
            elif changes_every_time:
                review.refusals.append(Fault(cause=ON_EVERY_WRITE.format(live.name), fix=MAKE_IT_STABLE))
            else:
                cause = f"{_rewritten(live)}, so this change would restart its pods outside the budgets"
                fix = f"give {keys.PREFIX}restart a new value as well, so that they are rolled"
                review.refusals.append(Fault(cause=cause, fix=fix))

    def _dry_run_old_lws(self, review: Review, live: LiveLws) -> None:
        """An LWS that is not in the render will only be scaled down."""
        updated = self._updated(live, live.obj)
        if not drift.template_differs(updated, live.obj):
            return
        if drift.template_differs(self._updated(live, updated), updated):
            review.refusals.append(Fault(cause=ON_EVERY_WRITE.format(live.name), fix=MAKE_IT_STABLE))
        elif live.hashed:
            review.warnings.append(f"{_rewritten(live)}, so LWS will restart its groups while they drain")
        else:
            review.rewritten.add(live.name)

    def _created(self, dset: DisaggregatedSet, rendered: Obj) -> Obj:
        """Some webhooks act only on CREATE. A dry run of that needs a free name, so the slice is `x`."""
        name = name_of(rendered).replace(
            f"{dset.name}-{labels_of(rendered)[keys.SLICE]}", f"{dset.name}-x", 1
        )
        if name == name_of(rendered):
            # An imported LWS can have any name.
            name = name[:-1] + ("y" if name.endswith("x") else "x")
        return self._api.create(LWS, dset.namespace, put(rendered, ("metadata", "name"), name), dry_run=True)

    def _updated(self, live: LiveLws, wanted: Obj) -> Obj:
        namespace = live.obj["metadata"]["namespace"]

        def attempt() -> Obj:
            now = LiveLws(self._api.get(LWS, namespace, live.name) or live.obj, None, [])
            spec = {"replicas": now.replicas, **wanted["spec"]}
            change = change_of(now, spec=spec, rendered=wanted)
            return LwsWriter(self._api, namespace).patch(now, change, dry_run=True)

        return self._api.despite_conflicts(attempt)

    def _any_write_restarts(self, live: LiveLws) -> bool:
        """True after a mutating policy has been installed or changed."""
        return drift.template_differs(self._updated(live, live.obj), live.obj)


def _check_updates(review: Review, snapshot: Snapshot) -> None:
    """Applies the rules of the offline `diff` to the update of each live LWS."""
    refusals, warnings = [], []
    for name, wanted in review.expected.items():
        change = lws_change(snapshot.lws[name].obj, wanted)
        if change.old and change.new:
            running = any(slot.ready for slot in snapshot.lws[name].slots)
            refusals += update_refusals(change.old, change.new, running=running)
            warnings += update_warnings(change.old, change.new) if running else []
    review.refusals += dict.fromkeys(refusals)
    review.warnings += dict.fromkeys(warnings)


def lws_change(live: Obj, wanted: Obj) -> Change:
    """The update of a live LWS, in the form that `diff` compares and prints."""
    old = {**bare(live), "spec": drift.comparable_spec(live["spec"], wanted["spec"])}
    new = {**old, "spec": drift.comparable_spec(wanted["spec"], wanted["spec"])}
    for kind in ("labels", "annotations"):
        if changes := drift.metadata_changes(live, wanted, kind):
            new = put(new, ("metadata", kind), with_changes(mapping_at(live, "metadata", kind), changes))
    return Change(old=old, new=new)


def _final_renders(dset: DisaggregatedSet, rendered: list[Obj], snapshot: Snapshot) -> dict[str, Obj]:
    """By name, each LWS as the driver will leave it."""
    renders = {name_of(obj): obj for obj in rendered if obj["kind"] == keys.LWS_KIND}
    if dset.canary:
        for cohort in cohorts_of(dset, fleet_of(dset, snapshot, snapshot.record())):
            for slice_role in cohort.slice_roles:
                if slice_role.role and cohort.ignores_canary:
                    renders[slice_role.name] = at_full_size(renders[slice_role.name], slice_role.role)
    return renders


def _rewritten(live: LiveLws) -> str:
    return f"a webhook or policy would now change the pod template of {live.name}"


def _differs(live: LiveLws, wanted: Obj) -> bool:
    return drift.spec_differs(live.obj, wanted) or bool(change_of(live, rendered=wanted))


def _needs_write(live: LiveLws, wanted: Obj) -> bool:
    unfinished = annotations_of(live.obj).get(keys.PHASE) in (Phase.PROGRESSING, Phase.PAUSED, Phase.FAILED)
    return unfinished or _differs(live, wanted) or bool(drift.replicas_let_go(live.obj, wanted))


def check_creation(api: Api, dset: DisaggregatedSet, rendered: list[Obj], review: Review) -> None:
    """Dry-runs the LWS that are to be created, so that the server cannot refuse one role mid-rollout.

    Only the first slice is tried, since the others differ only in their names.
    """
    if review.error:
        raise review.error

    def attempt(wanted: Obj) -> None:
        if api.get(LWS, dset.namespace, name_of(wanted)) is None:
            api.create(LWS, dset.namespace, wanted, dry_run=True)

    for wanted in rendered:
        first = wanted["kind"] == keys.LWS_KIND and labels_of(wanted)[keys.SLICE] == "0"
        if first and name_of(wanted) not in review.expected:
            api.despite_conflicts(partial(attempt, wanted))
