"""Forecasts as a table for people, and as JSON."""

from kubectl_lws.model.values import Pause
from kubectl_lws.objects import Obj
from kubectl_lws.rollout.forecast import Footprint, Forecast, RoleStep
from kubectl_lws.text import count, duration, printable, series, table

_BAR = 10


def accelerator_words(footprint: Footprint) -> str:
    """As in "96 GPUs", or empty where there are none."""
    if footprint.accelerators is None:
        return "GPUs unknown (DRA claims)"
    totals: dict[str, int] = {}
    for name, number in footprint.accelerators.items():
        noun = next((word.upper() for word in ("gpu", "tpu") if word in name.lower()), "accelerator")
        totals[noun] = totals.get(noun, 0) + number
    return series(count(number, noun) for noun, number in totals.items())


def pause_words(pause: Pause) -> str:
    return "pause until promoted" if pause.seconds is None else f"pause {duration(pause.seconds)}"


def plan_json(forecasts: list[Forecast]) -> Obj:
    return {"sets": [_set_json(forecast) for forecast in forecasts]}


def _set_json(forecast: Forecast) -> Obj:
    steps = []
    for step in forecast.steps:
        roles = {
            name: {"old": r.old, "new": r.new, "partition": r.partition} for name, r in step.roles.items()
        }
        pauses = [{"seconds": pause.seconds} for pause in step.pauses]
        steps.append({"roles": roles, **({"pausesBefore": pauses} if pauses else {})})
    return {
        "name": forecast.dset.name,
        "namespace": forecast.dset.namespace,
        "strategy": forecast.dset.strategy,
        "slices": forecast.dset.slices,
        "startups": forecast.startups,
        "downtime": forecast.downtime,
        "lowestCapacityPercent": forecast.lowest_capacity,
        "peakPods": forecast.peak.pods,
        "peakAccelerators": forecast.peak.accelerators,
        "warnings": forecast.warnings,
        "steps": steps,
    }


def plan_text(forecasts: list[Forecast]) -> str:
    return "\n".join("".join(f"{printable(line)}\n" for line in _lines(forecast)) for forecast in forecasts)


def _lines(forecast: Forecast) -> list[str]:
    dset, steps = forecast.dset, forecast.steps
    title = f"{dset.name}: {dset.strategy} strategy" + f", {dset.slices} slices side by side" * (
        dset.slices > 1
    )
    if len(steps) == 1:
        return [title, "Nothing to roll out: no group starts or stops."]
    names = list(steps[0].roles)
    widest = {name: max(step.roles[name].old + step.roles[name].new for step in steps) for name in names}
    rows = [["STEP", *(name.upper() for name in names)]]
    for number, step in enumerate(steps):
        rows.append([str(number), *(_cell(step.roles[name], widest[name]) for name in names)])
    header, *body = table(rows)
    lines = [title, "", header]
    for step, line in zip(steps, body, strict=True):
        lines += [*(f"      {pause_words(pause)}" for pause in step.pauses), line]
    peak = ", ".join(filter(None, (count(forecast.peak.pods, "pod"), accelerator_words(forecast.peak))))
    lines += [
        "",
        f"Start-ups in sequence:   {forecast.startups}",
        f"Lowest serving capacity: {forecast.lowest_capacity}%",
        f"Peak:                    {peak}",
    ]
    if external := [role.name for role in dset.roles if role.replicas is None]:
        sizes = series(
            f"{name} at {steps[-1].roles[name].old + steps[-1].roles[name].new}" for name in external
        )
        lines.append(f"External roles:          {sizes}")
    return lines + [f"Warning: {warning}" for warning in forecast.warnings]


def _cell(role: RoleStep, widest: int) -> str:
    width = min(widest, _BAR)
    filled, new = (-(-groups * width // max(widest, 1)) for groups in (role.old + role.new, role.new))
    new -= bool(role.old and new == filled > 1)
    digits = len(str(widest))
    cell = f"[{'.' * (filled - new) + '#' * new:<{width}}] old {role.old:<{digits}} new {role.new:<{digits}}"
    return cell if role.partition is None else f"{cell} partition {role.partition}"
