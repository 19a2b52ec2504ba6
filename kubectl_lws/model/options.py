"""The option table. Each entry is an annotation, a flag, and an Argo CD or kustomize parameter."""

from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import Any, NamedTuple

from kubectl_lws import keys
from kubectl_lws.errors import Fault, InputError, Problem
from kubectl_lws.manifests.findings import Spot
from kubectl_lws.model import values
from kubectl_lws.model.values import Amount, Step
from kubectl_lws.text import series, shorten, suggest

PARTITION, SIDE_BY_SIDE = "partition", "side-by-side"
_STRATEGIES = ("auto", PARTITION, SIDE_BY_SIDE)
_GANGS = ("none", "kubernetes", "kubernetes-v1alpha2", "volcano", "coscheduling")


class Option(NamedTuple):
    metavar: str
    parse: Callable[[str], Any]
    help: str
    choices: tuple[str, ...] = ()


OPTIONS = {
    "strategy": Option(
        "NAME",
        values.one_of(_STRATEGIES),
        "auto (default), partition or side-by-side. "
        "auto is partition, unless a role has groupIdentity: Hash.",
        _STRATEGIES,
    ),
    "partition": Option(
        "N|N%", values.amount, "The canary pin: groups of each role that stay on the old revision. Rounds up."
    ),
    "max-unavailable": Option("N|N%", values.amount, "Groups of each role that may be down. Rounds down."),
    "max-surge": Option("N|N%", values.amount, "Extra groups of each role during a rollout. Rounds up."),
    "max-skew": Option(
        "N%", values.percent, "Widest gap in progress between roles; at least one group of the smallest role."
    ),
    "lockstep": Option(
        "ROLES",
        values.role_names,
        "Roles that share a revision and move together (default all), or none. "
        "Leave out only roles that no router pairs by revision.",
    ),
    "steps": Option(
        "STEPS",
        values.steps,
        "Batches and pauses, as in 10%,pause=15m,50%,pause. A bare pause waits for promote.",
    ),
    "sliding-window": Option(
        "N|N%",
        values.positive_amount,
        "Most new groups of a role that start at once in a rollout. Rounds up.",
    ),
    "max-concurrent-slices": Option(
        "N|N%",
        values.positive_amount,
        "Slices that roll at once. Rounds down, to at least 1. "
        "Default all, or 1 where the budgets let a slice stop serving.",
    ),
    "spare-gpus": Option(
        "N",
        values.whole_number,
        "Most accelerators that a rollout may hold beyond the larger of the old and the new fleet.",
    ),
    "progress-deadline": Option(
        "DURATION", values.seconds, "Fail after this long without progress (default 1h)."
    ),
    "gang": Option(
        "NAME",
        values.one_of(_GANGS),
        f"Whose PodGroups to render: {series(_GANGS, 'or')}. Default none.",
        _GANGS,
    ),
}


class Options(NamedTuple):
    """The parsed options of one set. None means not given."""

    strategy: str = "auto"
    partition: Amount | None = None
    max_unavailable: Amount | None = None
    max_surge: Amount | None = None
    max_skew: Amount | None = None
    lockstep: tuple[str, ...] | None = None
    steps: tuple[Step, ...] = ()
    sliding_window: Amount | None = None
    max_concurrent_slices: Amount | None = None
    spare_gpus: int | None = None
    progress_deadline: float = 3600
    gang: str = "none"


def check_overrides(overrides: Mapping[str, str], label: str) -> None:
    """Refuse bad flags or parameters. `label` names where one came from, with {} for its name."""
    problems = []
    for name, text in overrides.items():
        if fault := _fault(name, text, ""):
            problems.append(Problem(place=label.format(name), path="", cause=fault.cause, fix=fault.fix))
    if problems:
        raise InputError(*problems)


def read_options(annotations: Mapping[str, str], overrides: Mapping[str, str], spot: Spot) -> Options:
    given = {}
    for key, text in annotations.items():
        if key.startswith(keys.PREFIX):
            name = key.removeprefix(keys.PREFIX)
            if key == keys.MAX_REPLICAS:
                spot.at(key).error("this annotation belongs to a role", "move it to the role's metadata")
            elif fault := _fault(name, text, keys.PREFIX):
                spot.at(key).error(fault.cause, fault.fix)
            else:
                given[name] = text
    given.update(overrides)
    return Options(
        **{name.replace("-", "_"): OPTIONS[name].parse(text.strip()) for name, text in given.items()}
    )


@lru_cache(maxsize=256)
def _fault(name: str, text: str, prefix: str) -> Fault | None:
    if name not in OPTIONS:
        fix = suggest(name, OPTIONS, f"use {series(OPTIONS, 'or')}").replace("mean ", f"mean {prefix}")
        return Fault(cause=f"unknown option {shorten(name)}", fix=fix)
    try:
        OPTIONS[name].parse(text.strip())
    except ValueError as error:
        return Fault(cause=f"'{shorten(text)}' is not a valid {name}", fix=str(error))
    return None
