"""`apply` from end to end: check every set, apply the other objects, then drive all sets at once."""

from concurrent.futures import ThreadPoolExecutor

from kubectl_lws import keys
from kubectl_lws.cluster.clock import countdown
from kubectl_lws.cluster.commands.inputs import other_objects
from kubectl_lws.cluster.commands.preflight import surprises
from kubectl_lws.cluster.commands.preparation import Invocation, Work, prepare, work_of
from kubectl_lws.cluster.commands.release import Release
from kubectl_lws.cluster.commands.review import Reviewer
from kubectl_lws.cluster.commands.reviewed_fleet import reviewed_fleet
from kubectl_lws.cluster.commands.survey import Survey, key_of_set
from kubectl_lws.cluster.commands.takeover import refuse_takeover, takeover_faults
from kubectl_lws.cluster.driver.run import FAREWELL_SECONDS
from kubectl_lws.cluster.driver.start import start_of
from kubectl_lws.cluster.driver.turns import Turns
from kubectl_lws.cluster.kube.api import Api
from kubectl_lws.cluster.observe.watches import Watches
from kubectl_lws.cluster.state.rejection import Attempt
from kubectl_lws.errors import ClusterError, InputError
from kubectl_lws.render.core import Rendering, render_set
from kubectl_lws.rollout.forecast.costs import Forecast, forecast
from kubectl_lws.rollout.forecast.outlook import refuse


def preview(api: Api, rendering: Rendering) -> list[Forecast]:
    """`--dry-run`: the plan from the live state, without the steps that are over."""
    forecasts, survey, reviewer = [], Survey(api, rendering.sets), Reviewer(api)
    for dset in rendering.sets:
        rendered = render_set(dset)
        snapshot = survey.own(dset, rendered)
        record, review = snapshot.record(), reviewer.review(dset, rendered, snapshot)
        refuse_takeover(dset.name, takeover_faults(dset, snapshot, review))
        begun = start_of(dset, snapshot, record, api.clock.now(), Attempt.BY_HAND)(record)
        steps, checks = dset.options.steps[begun.steps_passed :], dset.options.checks if begun.trial else ()
        remaining = dset._replace(options=dset.options._replace(steps=steps, checks=checks))
        plan = forecast(remaining, reviewed_fleet(dset, snapshot, review))
        refuse(dset, [*plan.refusals, *review.refusals])
        if review.error:
            raise review.error
        forecasts.append(
            plan._replace(warnings=[*plan.warnings, *review.warnings, *surprises(dset, snapshot)])
        )
    return forecasts


def apply(api: Api, rendering: Rendering, run: Invocation) -> list[str]:
    """Returns a closing line for each set. If any fails, the others still run to their end."""
    others = other_objects(rendering) if run.mode.applies_other_objects else []
    try:
        return _drive_all(api, prepare(api, work_of(rendering, run.mode), others, run), run)
    except (ClusterError, InputError) as error:
        farewell = api.variant(time_left=countdown(api.clock, FAREWELL_SECONDS))
        for dset in rendering.sets:
            run.mode.report_failure(farewell, dset, str(error))
        raise


def _drive_all(api: Api, work: list[Work], run: Invocation) -> list[str]:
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


def _drive(api: Api, watches: Watches, work: Work, run: Invocation, turns: Turns) -> str:
    key = key_of_set(work.dset)
    try:
        return f"{key.name}: {Release(api, watches, key, run, turns).deliver(work).message}"
    except ClusterError as error:
        raise ClusterError(f"{key.name}: {error}") from None
    finally:
        turns.leave(key)
