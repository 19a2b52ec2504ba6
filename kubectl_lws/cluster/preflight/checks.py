"""The list of checks that every set passes before anything is written for any of them."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field
from functools import cached_property

from kubectl_lws.cluster.kube.access import Access
from kubectl_lws.cluster.kube.api import Api
from kubectl_lws.cluster.kube.errors import Interrupted
from kubectl_lws.cluster.observe.snapshot import Snapshot
from kubectl_lws.cluster.observe.watches import require_lws
from kubectl_lws.cluster.preflight import budgets, gangs, permissions, queries, rollout, takeover
from kubectl_lws.cluster.preflight.dry_runs import Reviewer, check_creation
from kubectl_lws.cluster.preflight.live_sets import LiveSets
from kubectl_lws.cluster.preflight.work import Work
from kubectl_lws.model.types import DisaggregatedSet
from kubectl_lws.rollout.forecast.obstacles import refuse
from kubectl_lws.text import Named

# Checking this many sets takes long enough to print a note first.
_MANY_SETS = 20


@dataclass
class _SetChecks:
    """Each check raises to refuse the set, and may add warnings."""

    api: Api
    access: Access
    live_sets: LiveSets
    reviewer: Reviewer
    work: Work
    warnings: list[str] = field(default_factory=list)

    @cached_property
    def snapshot(self) -> Snapshot:
        """Raises if a foreign object has a name that the set needs."""
        return self.live_sets.own(self.work.dset, self.work.objects)

    def server_changes(self) -> None:
        review = self.reviewer.review(self.work.dset, self.work.objects, self.snapshot)
        self.work = self.work._replace(review=review, had_record=bool(self.snapshot.state))

    def imported_fleet(self) -> None:
        dset, found = self.work.dset, self.snapshot.takeover
        takeover.refuse_takeover(dset.name, takeover.takeover_faults(dset, self.snapshot, self.work.review))
        if found:
            takeover.check_may_take_over(self.access, dset, found)
            self.work = self.work._replace(takeover=found)

    def can_roll_out(self) -> None:
        self.warnings += rollout.check_rollout(self.work.dset, self.snapshot, self.work.review)

    def spare_gpus(self) -> None:
        used, warnings = rollout.check_spare_gpus(self.work.dset, self.snapshot, self.work.review)
        self.work, self.warnings = self.work._replace(spare_gpus=used), self.warnings + warnings

    def other_budgets(self) -> None:
        dset, given = self.work.dset, self.work.given_budgets
        refusals, warnings = budgets.check_budgets(self.api, dset, self.snapshot, given)
        refuse(dset, refusals)
        self.warnings += warnings

    def may_run_checks(self) -> None:
        permissions.check_permissions_of_checks(self.access, self.work.dset, self.snapshot)

    def can_roll_back(self) -> None:
        self.warnings += rollout.check_record_size(self.work.dset, self.snapshot)


_CHECKS = (
    _SetChecks.server_changes,
    _SetChecks.imported_fleet,
    _SetChecks.can_roll_out,
    _SetChecks.spare_gpus,
    _SetChecks.other_budgets,
    _SetChecks.may_run_checks,
    _SetChecks.can_roll_back,
)


def check_sets(
    api: Api,
    work: list[Work],
    say: Callable[[str], None],
    title: Callable[[Named], str],
    new_namespaces: Collection[str] = (),
) -> list[Work]:
    """Returns `work` with what the checks found. A dry run needs its namespace to exist, so for the sets in
    `new_namespaces` the caller runs `check_admission` once it has made those."""

    def warn(dset: DisaggregatedSet, warnings: Iterable[str]) -> None:
        for warning in warnings:
            say(f"warning: {title(dset)}: {warning}")

    if work:
        require_lws(api)
    if len(work) >= _MANY_SETS:
        say(f"Checking {len(work)} sets before the first write.")
    access = Access(api)
    # These two come first, since without them the sets cannot even be listed.
    for each in work:
        gangs.check_gang_api(api, each.dset)
        permissions.check_permissions(access, each.dset)
    live_sets, reviewer, checked = LiveSets(api, [each.dset for each in work]), Reviewer(api), []
    runs = []
    for each in work:
        subject = _SetChecks(api, access, live_sets, reviewer, each)
        for check in _CHECKS:
            check(subject)
        warn(each.dset, subject.warnings)
        if api.stop.is_set():
            raise Interrupted
        if each.dset.namespace not in new_namespaces:
            check_admission(api, subject.work)
        checked.append(subject.work)
        runs.append(queries.start_queries(api, each.dset, subject.snapshot))
    for each, started in zip(work, runs, strict=True):
        warn(each.dset, queries.query_warnings(api, started))
    return checked


def check_admission(api: Api, work: Work) -> None:
    check_creation(api, work.dset, work.objects, work.review)
    gangs.check_gang_policy(api, work.dset)
