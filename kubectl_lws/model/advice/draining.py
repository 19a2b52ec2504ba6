"""Finds why a group's pods cut requests off when they are deleted."""

import re
from collections.abc import Iterator

from kubectl_lws.model.advice import names
from kubectl_lws.model.advice.engines import Engine, engine_of
from kubectl_lws.model.advice.remark import Remark
from kubectl_lws.model.types import DEFAULT_GRACE_PERIOD, pod_templates
from kubectl_lws.objects import Obj, dig
from kubectl_lws.text import shorten

# What llm-d advises, in seconds. The margin is for the engine to exit.
_SLEEP, _TIMEOUT, _MARGIN = 20, 90, 40
# The router sends nothing to a pod that is being deleted, so a preStop sleep this long is a drain in itself.
_DRAINING_SLEEP = 60
_PROXY = re.compile(r"routing[-_](proxy|sidecar)|disagg-sidecar|^(proxy|envoy) ", re.IGNORECASE)


def cutoffs(spec: Obj) -> list[Remark]:
    """Why the pods of a well-typed LWS spec lose requests at SIGTERM. Empty if they drain, or it is unknown.

    Only the leader counts, since LWS deletes the workers after it.
    """
    field, template = next(iter(pod_templates(spec).items()))
    pod, path = template.get("spec", {}), ("leaderWorkerTemplate", field, "spec")
    for index, container in enumerate(pod.get("containers", ())):
        if engine := engine_of(container):
            return [each._replace(path=path + each.path) for each in _cutoffs(pod, index, engine)]
    return []


def _cutoffs(pod: Obj, index: int, engine: Engine) -> Iterator[Remark]:
    container, here = pod["containers"][index], ("containers", index)
    grace, sleep = pod.get("terminationGracePeriodSeconds", DEFAULT_GRACE_PERIOD), _sleep(container)
    if sleep is None:
        # A hook that cannot be read may do the draining.
        return
    drain = sleep + (engine.timeout or 0)
    if engine.shell:
        cause = f"{engine.shell} keeps SIGTERM from {engine.name}, which is killed {grace}s later instead"
        fix = "start it with exec, and with no pipe or & after it"
        yield Remark(names.NO_EXEC, (*here, "command"), cause, fix)
    if engine.timeout == 0 and sleep < _DRAINING_SLEEP:
        lines = [f"--shutdown-timeout={_TIMEOUT}  # among the arguments; needs vLLM 0.18"]
        if not sleep:
            lines.append(f"lifecycle: {{preStop: {{sleep: {{seconds: {_SLEEP}}}}}}}  # in the container")
        if grace <= (needed := (sleep or _SLEEP) + _TIMEOUT):
            lines.append(_grace_line(needed))
        cause = "vLLM aborts its running requests at SIGTERM"
        yield Remark(names.NO_DRAIN, here, cause, "let it finish them", tuple(lines))
    elif grace < drain:
        cause = f"the grace period of {grace}s ends before {engine.name}'s drain of {drain}s"
        path = ("terminationGracePeriodSeconds",)
        yield Remark(names.SHORT_GRACE_PERIOD, path, cause, "lengthen it", (_grace_line(drain),))
    for place, other in enumerate(pod["containers"]):
        is_proxy = other is not container and _PROXY.search(f"{other['name']} {other.get('image')}")
        if is_proxy and (wait := _sleep(other)) is not None and wait < max(drain, 1):
            yield Remark(
                names.PROXY_STOPS_FIRST,
                ("containers", place),
                f"the proxy {shorten(other['name'])} stops before {engine.name} has drained",
                "move it to initContainers as a sidecar, which stops last",
                ("restartPolicy: Always  # in the proxy's container",),
            )


def _grace_line(drain: int) -> str:
    return f"terminationGracePeriodSeconds: {drain + _MARGIN}  # in the pod's spec"


def _sleep(container: Obj) -> int | None:
    """The seconds that its preStop hook sleeps. None if the hook does anything else."""
    hook = dig(container, "lifecycle", "preStop") or {"sleep": {}}
    if "sleep" in hook:
        return int(hook["sleep"].get("seconds", 0))
    command = " ".join(dig(hook, "exec", "command") or ()).strip()
    found = re.fullmatch(r"(?:\S*sh -c )?(?:\S*/)?sleep ([0-9]{1,9})s?", command)
    return int(found[1]) if found else None
