"""`apply` from end to end: check every set, apply the other objects, then drive all sets at once."""

from functools import partial

from kubectl_lws.cluster.commands.release import Invocation, ReleaseRun
from kubectl_lws.cluster.commands.together import in_waves, run_together
from kubectl_lws.cluster.driver.rendered import without_spare_limit
from kubectl_lws.cluster.driver.run import for_cleanup
from kubectl_lws.cluster.driver.start import start_of
from kubectl_lws.cluster.driver.turns import Turns
from kubectl_lws.cluster.kube.api import Api
from kubectl_lws.cluster.kube.errors import Interrupted
from kubectl_lws.cluster.kube.resources import Key
from kubectl_lws.cluster.observe.watches import Watches
from kubectl_lws.cluster.preflight.budgets import check_budgets, given_budgets
from kubectl_lws.cluster.preflight.checks import check_admission, check_sets
from kubectl_lws.cluster.preflight.dry_runs import Reviewer
from kubectl_lws.cluster.preflight.fleet import reviewed_fleet
from kubectl_lws.cluster.preflight.live_sets import LiveSets, key_of_set
from kubectl_lws.cluster.preflight.queries import query_warnings, start_queries
from kubectl_lws.cluster.preflight.rollout import surprises
from kubectl_lws.cluster.preflight.takeover import refuse_takeover, takeover_faults
from kubectl_lws.cluster.preflight.work import Work, other_objects, work_of
from kubectl_lws.cluster.state.edits import has_completed
from kubectl_lws.cluster.state.rejection import Attempt
from kubectl_lws.cluster.write.passthrough import apply_objects, check_objects, new_namespaces
from kubectl_lws.cluster.write.takeover import take_over
from kubectl_lws.errors import ClusterError, InputError
from kubectl_lws.objects import Obj
from kubectl_lws.render.budgets import render_budgets
from kubectl_lws.render.core import Rendering, render_set
from kubectl_lws.rollout.forecast.costs import Forecast, forecast
from kubectl_lws.rollout.forecast.obstacles import refuse


def preview(api: Api, rendering: Rendering) -> list[Forecast]:
    """`--dry-run`: the plan from the live state, without the steps that are over."""
    forecasts, live_sets, reviewer = [], LiveSets(api, rendering.sets), Reviewer(api)
    for dset in rendering.sets:
        rendered = render_set(dset)
        snapshot = live_sets.own(dset, rendered)
        record, review = snapshot.record(), reviewer.review(dset, rendered, snapshot)
        refuse_takeover(dset.name, takeover_faults(dset, snapshot, review))
        begun = start_of(dset, snapshot, record, api.clock.now(), Attempt.BY_HAND)(record)
        steps, checks = (
            dset.options.steps[begun.steps_passed :],
            dset.options.checks if begun.analysis else (),
        )
        remaining = dset._replace(options=dset.options._replace(steps=steps, checks=checks))
        fleet = reviewed_fleet(dset, snapshot, review)
        plan = forecast(remaining, fleet)
        if plan.refusals and has_completed(record, dset):
            plan = forecast(without_spare_limit(remaining), fleet)
        clashes, overlaps = check_budgets(api, dset, snapshot, given_budgets(rendering, dset))
        refuse(dset, [*plan.refusals, *review.refusals, *clashes])
        if review.error:
            raise review.error
        warnings = [*plan.warnings, *review.warnings, *overlaps, *surprises(dset, snapshot)]
        warnings += query_warnings(api, start_queries(api, dset, snapshot))
        forecasts.append(plan._replace(warnings=warnings))
    return forecasts


def apply(api: Api, rendering: Rendering, run: Invocation, most: int | None = None) -> list[str]:
    """Returns a closing line for each set. If any fails, the others of its wave still run to their end."""
    others = other_objects(rendering) if run.mode.applies_other_objects else []
    try:
        return _drive_all(api, prepare(api, work_of(rendering, run.mode), others, run), run, most)
    except (ClusterError, InputError) as error:
        cleanup = for_cleanup(api)
        for dset in rendering.sets:
            run.mode.report_failure(cleanup, dset, str(error))
        raise


def prepare(api: Api, work: list[Work], others: list[Obj], run: Invocation) -> list[Work]:
    """Checks all that can be checked, and only then writes what comes before the drivers."""
    coming = new_namespaces(api, others)
    work = check_sets(api, work, run.say, run.title, coming)
    later = [obj for each in work for obj in each.autoscalers]
    later += [obj for each in work if run.mode.applies_budgets for obj in render_budgets(each.dset)]
    check_objects(api, [*others, *later], run.namespace, coming)
    if api.stop.is_set():
        raise Interrupted
    for each in work:
        if each.takeover:
            take_over(api, each.dset, each.takeover, each.objects, run.say)
    apply_objects(api, others, run.namespace)
    for each in work:
        if each.dset.namespace in coming:
            check_admission(api, each)
    return work


def _drive_all(api: Api, work: list[Work], run: Invocation, most: int | None) -> list[str]:
    by_key, lines = {key_of_set(each.dset): each for each in work}, list[str]()

    def roll(wave: list[Key]) -> None:
        turns = Turns({key: by_key[key].spare_gpus for key in wave})
        jobs = {key: partial(_drive, api, watches, by_key[key], run, turns) for key in wave}
        lines.extend(run_together(api, jobs, run))

    with Watches(api, list(by_key)) as watches:
        in_waves(list(by_key), most, roll, run.say)
    return lines


def _drive(api: Api, watches: Watches, work: Work, run: Invocation, turns: Turns) -> str:
    with ReleaseRun(api, watches, key_of_set(work.dset), run, turns) as release:
        return release.deliver(work).message
