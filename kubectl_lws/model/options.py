"""The option table. Each entry is an annotation, a flag, and an Argo CD or kustomize parameter."""

import re
from collections.abc import Callable, Mapping
from functools import lru_cache

from kubectl_lws import keys
from kubectl_lws.errors import Fault, InputError, Problem
from kubectl_lws.fast_typing import TYPE_CHECKING, Any, NamedTuple
from kubectl_lws.manifests.document import Position
from kubectl_lws.manifests.findings import Spot
from kubectl_lws.model import values
from kubectl_lws.model.values import Amount, BadText, Step, TextFault
from kubectl_lws.objects import path_text
from kubectl_lws.text import series, shorten, suggest

if TYPE_CHECKING:
    # Only a set that has checks loads their types.
    from kubectl_lws.model.checks.check import Check

PARTITION, SIDE_BY_SIDE = "partition", "side-by-side"
HOLD, ROLLBACK = "hold", "rollback"
# What a rollback does with an option. It takes the STABLE revision's value, or TODAYS, since budgets say what
# the cluster allows now. An option that would stop it half way or turn it around is DROPPED.
STABLE, TODAYS, DROPPED = "stable", "today's", "dropped"
_STRATEGIES = ("auto", PARTITION, SIDE_BY_SIDE)
_GANGS = ("none", "kubernetes", "kubernetes-v1alpha2", "volcano", "coscheduling")


class Option(NamedTuple):
    metavar: str
    parse: Callable[[str], Any]
    help: str
    choices: tuple[str, ...] = ()
    on_rollback: str = STABLE


def _checks(text: str) -> tuple["Check", ...]:
    # Imported here, since it loads the YAML parser.
    from kubectl_lws.model.checks.parse import parse_checks

    return parse_checks(text)


def _advice_names(text: str) -> frozenset[str]:
    from kubectl_lws.model.advice.names import parse_names

    return parse_names(text)


OPTIONS = {
    "strategy": Option(
        "NAME",
        values.one_of(_STRATEGIES),
        "auto (default), partition or side-by-side. "
        "auto is partition, unless a role has groupIdentity: Hash.",
        _STRATEGIES,
    ),
    "partition": Option(
        "N|N%",
        values.amount,
        "The canary pin: groups of each role that stay on the old revision. Rounds up.",
        on_rollback=DROPPED,
    ),
    "max-unavailable": Option(
        "N|N%", values.amount, "Groups of each role that may be down. Rounds down.", on_rollback=TODAYS
    ),
    "max-surge": Option(
        "N|N%", values.amount, "Extra groups of each role during a rollout. Rounds up.", on_rollback=TODAYS
    ),
    "max-skew": Option(
        "N%",
        values.percent,
        "Widest gap in progress between roles; at least one group of the smallest role.",
        on_rollback=TODAYS,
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
        on_rollback=DROPPED,
    ),
    "sliding-window": Option(
        "N|N%",
        values.positive_amount,
        "Most new groups of a role that start at once in a rollout. Rounds up.",
        on_rollback=TODAYS,
    ),
    "max-concurrent-slices": Option(
        "N|N%",
        values.positive_amount,
        "Slices that roll at once. Rounds down, to at least 1. "
        "Default all, or 1 where the budgets let a slice stop serving.",
        on_rollback=TODAYS,
    ),
    "spare-gpus": Option(
        "N",
        values.whole_number,
        "Most accelerators that a rollout may hold beyond the larger of the old and the new fleet.",
        on_rollback=TODAYS,
    ),
    "pre-pull": Option(
        "true|false",
        values.boolean,
        "Keep each old group until its nodes have pulled the new images (default false).",
        values.BOOLEANS,
        on_rollback=TODAYS,
    ),
    "progress-deadline": Option(
        "DURATION",
        values.seconds,
        "Fail after this long without progress. Default 1h, or if that is more, "
        "the longest start that a startup probe allows plus 10m.",
    ),
    "min-ready": Option(
        "DURATION",
        values.seconds_or_zero,
        "How long a new group must stay Ready before it counts, and lets an old one go (default 0).",
        on_rollback=DROPPED,
    ),
    "failure-limit": Option(
        "N|none", values.limit, "Fail once a new group has failed this many times in a row (default 5)."
    ),
    "checks": Option(
        "YAML",
        _checks,
        "Prometheus queries and HTTP requests that a release must pass, as a YAML list.",
        on_rollback=DROPPED,
    ),
    "on-failure": Option(
        "NAME",
        values.one_of((HOLD, ROLLBACK)),
        "hold (default) leaves a failed rollout where it is; rollback returns to the stable revision.",
        (HOLD, ROLLBACK),
        on_rollback=DROPPED,
    ),
    "notify": Option(
        "SECRET",
        values.secret_name,
        "A Secret whose key url gets a JSON POST when a rollout starts, needs a person, fails or ends.",
        on_rollback=TODAYS,
    ),
    "restart": Option("TEXT", str, "Any text. A new value restarts every group, in lockstep."),
    "gang": Option(
        "NAME",
        values.one_of(_GANGS),
        f"Whose PodGroups to render: {series(_GANGS, 'or')}. Default none.",
        _GANGS,
    ),
    "disruption-budget": Option(
        "true|false",
        values.boolean,
        "Render a PodDisruptionBudget for each role, so that a node drain takes one group at a time "
        "(default false).",
        values.BOOLEANS,
        on_rollback=TODAYS,
    ),
    "ignore-advice": Option("NAMES", _advice_names, "Advice not to show, by name, with commas between them."),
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
    pre_pull: bool = False
    # 0 until `with_gates` gives it its default.
    progress_deadline: float = 0
    min_ready: float = 0
    failure_limit: int | None = 5
    checks: tuple["Check", ...] = ()
    on_failure: str = HOLD
    notify: str = ""
    restart: str = ""
    gang: str = "none"
    disruption_budget: bool = False
    ignore_advice: frozenset[str] = frozenset()


def check_overrides(overrides: Mapping[str, str], label: str) -> None:
    """Refuse bad flags or parameters. `label` names where one came from, with {} for its name."""
    problems = [
        Problem(place=label.format(name), path="", cause=_cause(fault), fix=fault.fix)
        for name, text in overrides.items()
        for fault in _faults(name, text, "")
    ]
    if problems:
        raise InputError(*problems)


def read_options(annotations: Mapping[str, str], overrides: Mapping[str, str], spot: Spot) -> Options:
    given = {}
    for key, text in annotations.items():
        if key.startswith(keys.PREFIX) and key != keys.IMPORTED:
            name = key.removeprefix(keys.PREFIX)
            if key == keys.MAX_REPLICAS:
                spot.at(key).error("this annotation belongs to a role", "move it to the role's metadata")
            elif faults := _faults(name, text, keys.PREFIX):
                for fault in faults:
                    report_fault(spot.at(key), text, fault)
            else:
                given[name] = text
    given.update(overrides)
    return Options(**{name.replace("-", "_"): _parse(name, text) for name, text in given.items()})


@lru_cache(maxsize=256)
def _parse(name: str, text: str) -> Any:
    # The indentation of a list's first line matters.
    return OPTIONS[name].parse(text if name == "checks" else text.strip())


@lru_cache(maxsize=256)
def _faults(name: str, text: str, prefix: str) -> list[Fault] | list[TextFault]:
    if name not in OPTIONS:
        fix = suggest(name, OPTIONS, f"use {series(OPTIONS, 'or', 20)}").replace("mean ", f"mean {prefix}")
        return [Fault(cause=f"unknown option {shorten(name)}", fix=fix)]
    try:
        _parse(name, text)
    except BadText as error:
        return error.faults
    except ValueError as error:
        return [Fault(cause=f"'{shorten(text)}' is not a valid {name}", fix=str(error))]
    return []


def _cause(fault: Fault | TextFault) -> str:
    where = f", on line {fault.position.line + 1} of the value" if isinstance(fault, TextFault) else ""
    return fault.cause + where


def report_fault(spot: Spot, text: str, fault: Fault | TextFault) -> None:
    if isinstance(fault, TextFault) and (place := _place_in_block(spot, text, fault.position)):
        spot.findings.add(Problem(place=place, path=path_text(spot.path), cause=fault.cause, fix=fault.fix))
    else:
        spot.error(_cause(fault), fault.fix)


def _place_in_block(spot: Spot, text: str, position: Position) -> str | None:
    """Only a `|` block has the same lines in the file as in the value."""
    document, path = spot.document, spot.document.prefix + spot.path
    if not document.locate:
        return None
    key, lines = document.locate(document.text, [path])[path].line, document.text.split("\n")
    # An error at the very end lies past the last line.
    own = text.rstrip("\n").split("\n")
    index = min(position.line, len(own) - 1)
    line = key + 1 + index
    if not re.search(r":\s+(&\S+\s+)?\|", lines[key]) or line >= len(lines):
        return None
    column = len(lines[line]) - len(own[index]) + position.column
    return Position(line=line, column=column).in_file(document.source, document.first_line)
