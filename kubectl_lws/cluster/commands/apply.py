"""`apply` from end to end: check every set, apply the other objects, then drive all sets at once."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

from kubectl_lws import keys
from kubectl_lws.cluster.clock import countdown
from kubectl_lws.cluster.commands import preflight
from kubectl_lws.cluster.commands.admission import check_admission
from kubectl_lws.cluster.commands.inputs import autoscalers_of, other_objects
from kubectl_lws.cluster.commands.review import Review, Reviewer
from kubectl_lws.cluster.commands.reviewed_fleet import reviewed_fleet
from kubectl_lws.cluster.commands.survey import Survey, key_of_set
from kubectl_lws.cluster.driver.mode import Mode
from kubectl_lws.cluster.driver.publish import Listener
from kubectl_lws.cluster.driver.rendered import rendered_set
from kubectl_lws.cluster.driver.run import FAREWELL_SECONDS, run_driver
from kubectl_lws.cluster.driver.start import start_of
from kubectl_lws.cluster.driver.turns import Turns
from kubectl_lws.cluster.kube.access import Access
from kubectl_lws.cluster.kube.api import Api
from kubectl_lws.cluster.kube.errors import Interrupted
from kubectl_lws.cluster.observe.watches import Watches, require_lws
from kubectl_lws.cluster.status.outcome import Outcome
from kubectl_lws.cluster.status.summary import Summary
from kubectl_lws.cluster.write.passthrough import apply_objects, check_objects, new_namespaces
from kubectl_lws.errors import ClusterError, InputError
from kubectl_lws.model.types import DisaggregatedSet
from kubectl_lws.objects import Obj
from kubectl_lws.render.core import Rendering, render_set
from kubectl_lws.rollout.forecast.costs import Forecast, forecast
from kubectl_lws.rollout.forecast.outlook import refuse

# Checking this many sets takes long enough to need a word.
_MANY_SETS = 20


class Invocation(NamedTuple):
    # For the objects that name none.
    namespace: str
    # When the command started. Of two drivers for one set, the later one wins.
    started: float
    listener: Listener
    # Gets warnings and notes.
    say: Callable[[str], None]
    mode: Mode


class _Work(NamedTuple):
    dset: DisaggregatedSet
    objects: list[Obj]
    autoscalers: list[Obj]
    review: Review
    spare_gpus: int = 0


def preview(api: Api, rendering: Rendering) -> list[Forecast]:
    """`--dry-run`: the plan from the live state, without the steps that are over."""
    forecasts, survey, reviewer = [], Survey(api, rendering.sets), Reviewer(api)
    for dset in rendering.sets:
        rendered = render_set(dset)
        snapshot = survey.own(dset, rendered)
        record, review = snapshot.record(), reviewer.review(dset, rendered, snapshot)
        passed = start_of(dset, snapshot, record, api.clock.now()).edit(record).steps_passed
        remaining = dset._replace(options=dset.options._replace(steps=dset.options.steps[passed:]))
        plan = forecast(remaining, reviewed_fleet(dset, snapshot, review))
        refuse(dset, [*plan.refusals, *review.refusals])
        if review.error:
            raise review.error
        forecasts.append(plan._replace(warnings=[*plan.warnings, *review.warnings]))
    return forecasts


def apply(api: Api, rendering: Rendering, run: Invocation) -> list[str]:
    """Returns a closing line for each set. If any fails, the others still run to their end."""
    with_others = run.mode.applies_other_objects
    work = [
        _Work(
            dset=dset,
            objects=[run.mode.mark(obj, dset) for obj in render_set(dset)],
            autoscalers=[run.mode.mark(obj, dset) for obj in autoscalers_of(rendering, dset) if with_others],
            review=Review(),
        )
        for dset in rendering.sets
    ]
    try:
        work = _prepare(api, work, other_objects(rendering) if with_others else [], run)
        return _drive_all(api, work, run)
    except (ClusterError, InputError) as error:
        farewell = api.variant(time_left=countdown(api.clock, FAREWELL_SECONDS))
        for dset in rendering.sets:
            run.mode.report_failure(farewell, dset, str(error))
        raise


def _prepare(api: Api, work: list[_Work], others: list[Obj], run: Invocation) -> list[_Work]:
    """Checks all that can be checked, and only then applies the other objects. Returns `work`, reviewed."""
    if work:
        require_lws(api)
    if len(work) >= _MANY_SETS:
        run.say(f"Checking {len(work)} sets before the first write.")
    coming, access = new_namespaces(api, others), Access(api)
    for each in work:
        preflight.check_gang_api(api, each.dset)
        preflight.check_permissions(access, each.dset)
    survey, reviewer, reviewed = Survey(api, [each.dset for each in work]), Reviewer(api), []
    for each in work:
        dset, snapshot = each.dset, survey.own(each.dset, each.objects)
        review = reviewer.review(dset, each.objects, snapshot)
        outlook = preflight.check_rollout(dset, snapshot, review)
        reviewed.append(each._replace(review=review, spare_gpus=outlook.spare_gpus))
        for warning in outlook.warnings:
            run.say(f"warning: {dset.name}: {warning}")
        if api.stop.is_set():
            raise Interrupted
        if dset.namespace not in coming:
            check_admission(api, dset, each.objects, review)
    check_objects(api, [*others, *(obj for each in work for obj in each.autoscalers)], run.namespace, coming)
    if api.stop.is_set():
        raise Interrupted
    apply_objects(api, others, run.namespace)
    # A dry run needs its namespace to exist.
    for each in work:
        if each.dset.namespace in coming:
            check_admission(api, each.dset, each.objects, each.review)
    return reviewed


def _drive_all(api: Api, work: list[_Work], run: Invocation) -> list[str]:
    watches = Watches(api, [key_of_set(each.dset) for each in work])
    turns = Turns({key_of_set(each.dset): each.spare_gpus for each in work})
    with watches, ThreadPoolExecutor(max(1, len(work)), keys.TOOL) as pool:
        futures = [pool.submit(_drive, api, watches, each, run, turns) for each in work]
    errors = [error for future in futures if (error := future.exception())]
    if unexpected := [error for error in errors if not isinstance(error, ClusterError)]:
        raise unexpected[0]
    if errors:
        raise ClusterError(*(line for error in errors for line in error.args))
    return [future.result() for future in futures]


def _drive(api: Api, watches: Watches, work: _Work, run: Invocation, turns: Turns) -> str:
    dset = work.dset

    def listen(summary: Summary, outcome: Outcome) -> None:
        run.listener(summary, outcome)
        run.mode.report_progress(api, summary, outcome)

    try:
        wanted = rendered_set(dset, work.objects, run.mode.owner(api, dset))
        outcome = run_driver(
            api,
            watches,
            wanted._replace(
                answers=work.review.answers,
                spared=frozenset(work.review.spared),
                rewritten=frozenset(work.review.rewritten),
            ),
            mode=run.mode,
            started=run.started,
            listener=listen,
            warn=lambda text: run.say(f"warning: {dset.name}: {text}"),
            turns=turns,
            # Autoscalers go in last, since they point at LWS that the rollout has yet to make.
            before_end=lambda api: apply_objects(api, work.autoscalers, run.namespace),
        )
    except ClusterError as error:
        raise ClusterError(f"{dset.name}: {error}") from None
    finally:
        turns.leave(key_of_set(dset))
    return f"{dset.name}: {outcome.message}"
