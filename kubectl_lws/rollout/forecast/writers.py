"""Forecasts as a table for people, and as JSON."""

from collections.abc import Sequence

from kubectl_lws.manifests.findings import Advice
from kubectl_lws.model.values import Pause
from kubectl_lws.objects import Obj
from kubectl_lws.rollout.forecast.costs import Forecast, RoleStep, Spare
from kubectl_lws.rollout.forecast.footprint import accelerator_words
from kubectl_lws.rollout.forecast.gates import gate_words, gates_json, stop_words
from kubectl_lws.rollout.forecast.load import Load
from kubectl_lws.rollout.rules.relaxations import Waiver
from kubectl_lws.text import count, duration, printable, series, table, titles

_BAR = 10


def spare_words(spare: Spare) -> str:
    return f"wants {count(spare.wanted, f'spare {spare.noun}')}, and needs {spare.needed}"


def spare_json(spare: Spare | None) -> Obj | None:
    return spare and {"wanted": spare.wanted, "needed": spare.needed}


def waivers_json(waivers: tuple[Waiver, ...]) -> list[Obj]:
    return [{"rule": waiver.rule.value, "role": waiver.role, "amount": waiver.amount} for waiver in waivers]


def pause_words(pause: Pause) -> str:
    return "pause until promoted" if pause.seconds is None else f"pause {duration(pause.seconds)}"


def load_json(load: Load | None) -> Obj | None:
    return load and load._asdict()


def plan_json(forecasts: list[Forecast], advice: Sequence[Advice] = ()) -> Obj:
    """`advice` is that on the input. The forecasts have their own."""
    advice = [*advice, *(each for forecast in forecasts for each in forecast.advice)]
    return {"sets": list(map(_set_json, forecasts)), "advice": [each.json() for each in advice]}


def _set_json(forecast: Forecast) -> Obj:
    steps = []
    for step in forecast.steps:
        roles = {
            name: {"old": r.old, "new": r.new, "partition": r.partition} for name, r in step.roles.items()
        }
        pauses = [{"seconds": pause.seconds} for pause in step.pauses]
        extras = {"pausesBefore": pauses, "waivers": waivers_json(step.waivers)}
        steps.append({"roles": roles, **{name: value for name, value in extras.items() if value}})
    return {
        "name": forecast.dset.name,
        "namespace": forecast.dset.namespace,
        "strategy": forecast.dset.strategy,
        "slices": forecast.dset.slices,
        "concurrentSlices": forecast.concurrent_slices,
        "stepsCover": "set" if forecast.summed else "slice",
        "startups": forecast.startups,
        "downtime": forecast.downtime,
        "lowestCapacityPercent": forecast.lowest_capacity,
        "peakPods": forecast.peak.pods,
        "peakAccelerators": forecast.peak.accelerators,
        "peakLoad": load_json(forecast.peak_load),
        "spareGpus": spare_json(forecast.spare),
        "waivers": waivers_json(forecast.waivers),
        "gates": gates_json(forecast.gates),
        "warnings": forecast.warnings,
        "steps": steps,
    }


def plan_text(forecasts: list[Forecast]) -> str:
    title = titles(forecast.dset for forecast in forecasts)
    plans = (_lines(forecast, title(forecast.dset)) for forecast in forecasts)
    return "\n".join("".join(f"{printable(line)}\n" for line in lines) for lines in plans)


def _lines(forecast: Forecast, name: str) -> list[str]:
    dset, steps = forecast.dset, forecast.steps
    title = f"{name}: {dset.strategy} strategy"
    if forecast.summed:
        title += f", {dset.slices} slices summed, up to {forecast.concurrent_slices} rolling at once"
    elif dset.slices > 1:
        title += f", {dset.slices} slices side by side"
    if len(steps) == 1:
        return [title, "Nothing to roll out: no group starts or stops."]
    names = list(steps[0].roles)
    widest = {name: max(step.roles[name].old + step.roles[name].new for step in steps) for name in names}
    rows = [["STEP", *(name.upper() for name in names)]]
    for number, step in enumerate(steps):
        rows.append([str(number), *(_cell(step.roles[name], widest[name]) for name in names)])
    header, *body = table(rows)
    lines = [title, "", header]
    for number, (step, line) in enumerate(zip(steps, body, strict=True)):
        lines += [*(f"      {pause_words(pause)}" for pause in step.pauses), line]
        lines += [f"      {stop_words(stop)}" for stop in forecast.gates.stops if stop.step == number]
    peak = ", ".join(filter(None, (count(forecast.peak.pods, "pod"), accelerator_words(forecast.peak))))
    lines += [
        "",
        f"Start-ups in sequence:   {forecast.startups}",
        f"Lowest serving capacity: {forecast.lowest_capacity}%",
        f"Peak:                    {peak}",
    ]
    if forecast.peak_load:
        lines.append(f"Peak load:               {forecast.peak_load}")
    if forecast.spare:
        lines.append(f"Room:                    {spare_words(forecast.spare)}")
    if gates := gate_words(forecast.gates):
        lines.append(f"Gates:                   {gates}")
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
