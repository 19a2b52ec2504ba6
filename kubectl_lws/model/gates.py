"""The defaults of a release's gates that depend on the rest of the set."""

from kubectl_lws.model.types import DisaggregatedSet, Role, pod_templates
from kubectl_lws.model.values import Amount, Step
from kubectl_lws.objects import Obj

# The smallest share that serves: one group of each role, in the first slice.
ONE_GROUP = Amount(value=1)
# Where checks run, besides the shares.
PIN, END = "pin", "end"
_DEADLINE = 3600
# For scheduling and for pulling the image, which come before a startup probe.
_BEFORE_PROBE = 600


def with_gates(dset: DisaggregatedSet) -> DisaggregatedSet:
    options = dset.options
    deadline = options.progress_deadline or max(
        _DEADLINE, *(longest_start(role) + _BEFORE_PROBE for role in dset.roles)
    )
    steps = options.steps if dset.has_pin or not options.checks else with_first_share(options.steps)
    return dset._replace(options=options._replace(progress_deadline=deadline, steps=steps))


def with_first_share(steps: tuple[Step, ...]) -> tuple[Step, ...]:
    """Adds a step of one group if there is none, or the checks would first run when the rollout is over."""
    return steps if any(isinstance(step, Amount) for step in steps) else (*steps, ONE_GROUP)


def longest_start(role: Role) -> int:
    """The seconds that the startup probes allow one group."""
    starts = [_pod_start(template["spec"]) for template in pod_templates(role.spec).values()]
    if role.size == 1:
        return starts[0]
    # Workers then start only once the leader is Ready.
    return starts[0] + starts[-1] if role.spec.get("startupPolicy") == "LeaderReady" else max(starts)


def _pod_start(spec: Obj) -> int:
    """Sidecars start one after another, and then all other containers at once."""
    sidecars = sum(map(_probe_allows, spec.get("initContainers", ())))
    return sidecars + max(map(_probe_allows, spec.get("containers", ())), default=0)


def _probe_allows(container: Obj) -> int:
    if not (probe := container.get("startupProbe")):
        return 0
    attempt: int = max(probe.get("periodSeconds") or 10, probe.get("timeoutSeconds") or 1)
    return int(probe.get("initialDelaySeconds", 0) + attempt * (probe.get("failureThreshold") or 3))


def share_name(share: Amount) -> str:
    return "first group" if share == ONE_GROUP else str(share)


def pin_name(dset: DisaggregatedSet) -> str:
    """The name under which checks at the pin are recorded. It changes with the pin, not with replicas."""
    if dset.canary:
        return f"canary {dset.canary.percent}%{' of slices' if dset.canary.by_slices else ''}"
    return f"{PIN} {','.join(dict.fromkeys(str(role.pin) for role in dset.roles))}"
