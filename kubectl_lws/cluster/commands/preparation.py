"""What a command does for its sets before their drivers start."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from kubectl_lws.cluster.commands import preflight
from kubectl_lws.cluster.commands.admission import check_admission
from kubectl_lws.cluster.commands.inputs import autoscalers_of
from kubectl_lws.cluster.commands.review import Review, Reviewer
from kubectl_lws.cluster.commands.survey import Survey
from kubectl_lws.cluster.commands.takeover import check_may_take_over, refuse_takeover, takeover_faults
from kubectl_lws.cluster.driver.mode import Mode
from kubectl_lws.cluster.driver.publish import Listener
from kubectl_lws.cluster.kube.access import Access
from kubectl_lws.cluster.kube.api import Api
from kubectl_lws.cluster.kube.errors import Interrupted
from kubectl_lws.cluster.observe.watches import require_lws
from kubectl_lws.cluster.write.passthrough import apply_objects, check_objects, new_namespaces
from kubectl_lws.cluster.write.takeover import take_over
from kubectl_lws.model.types import DisaggregatedSet
from kubectl_lws.objects import Obj
from kubectl_lws.render.core import Rendering, render_set

# Checking this many sets takes long enough to need a word.
_MANY_SETS = 20


class Invocation(NamedTuple):
    # For the objects that name none.
    namespace: str
    # When the command started, by the local clock. Of two drivers for one set, the later one wins.
    started: float
    listener: Listener
    # Gets warnings and notes.
    say: Callable[[str], None]
    mode: Mode


class Work(NamedTuple):
    dset: DisaggregatedSet
    objects: list[Obj]
    autoscalers: list[Obj]
    review: Review
    spare_gpus: int = 0
    # Whether the set had a record when it was checked.
    had_record: bool = False


def work_of(rendering: Rendering, mode: Mode) -> list[Work]:
    return [
        Work(
            dset=dset,
            objects=[mode.mark(obj, dset) for obj in render_set(dset)],
            autoscalers=[
                mode.mark(obj, dset) for obj in autoscalers_of(rendering, dset) if mode.applies_other_objects
            ],
            review=Review(),
        )
        for dset in rendering.sets
    ]


def prepare(api: Api, work: list[Work], others: list[Obj], run: Invocation) -> list[Work]:
    """Checks all that can be checked, and only then writes. Returns `work`, reviewed."""
    if work:
        require_lws(api)
    if len(work) >= _MANY_SETS:
        run.say(f"Checking {len(work)} sets before the first write.")
    coming, access = new_namespaces(api, others), Access(api)
    for each in work:
        preflight.check_gang_api(api, each.dset)
        preflight.check_permissions(access, each.dset)
    survey, reviewer, reviewed = Survey(api, [each.dset for each in work]), Reviewer(api), []
    takeovers = []
    for each in work:
        dset, snapshot = each.dset, survey.own(each.dset, each.objects)
        review = reviewer.review(dset, each.objects, snapshot)
        refuse_takeover(dset.name, takeover_faults(dset, snapshot, review))
        if snapshot.takeover:
            check_may_take_over(access, dset, snapshot.takeover)
            takeovers.append(partial(take_over, api, dset, snapshot.takeover, each.objects, run.say))
        outlook = preflight.check_rollout(dset, snapshot, review)
        preflight.check_gates(access, dset, snapshot)
        size_warnings = preflight.check_record_size(dset, snapshot)
        reviewed.append(
            each._replace(review=review, spare_gpus=outlook.spare_gpus, had_record=bool(snapshot.state))
        )
        for warning in (*outlook.warnings, *size_warnings):
            run.say(f"warning: {dset.name}: {warning}")
        if api.stop.is_set():
            raise Interrupted
        if dset.namespace not in coming:
            check_admission(api, dset, each.objects, review)
    check_objects(api, [*others, *(obj for each in work for obj in each.autoscalers)], run.namespace, coming)
    if api.stop.is_set():
        raise Interrupted
    for takeover in takeovers:
        takeover()
    apply_objects(api, others, run.namespace)
    # A dry run needs its namespace to exist.
    for each in work:
        if each.dset.namespace in coming:
            check_admission(api, each.dset, each.objects, each.review)
    return reviewed
