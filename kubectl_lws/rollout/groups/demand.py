"""What one group takes of a cluster, as far as the planner needs to know."""

import json
from typing import NamedTuple

from kubectl_lws import keys
from kubectl_lws.model.resources import claims_devices, pod_accelerators
from kubectl_lws.model.types import group_size, pod_templates
from kubectl_lws.objects import Obj

# Room is measured in one number: this much for an accelerator, and 1 for a pod. So accelerators decide,
# and groups that have none, or whose DRA claims hide them, still count.
GPU = 1_000_000
_PLACES_A_POD = ("nodeSelector", "affinity", "tolerations", "runtimeClassName")


class Demand(NamedTuple):
    gpus: int = 0
    pods: int = 1
    # The accelerators of its largest pod, which must all be free on one node.
    largest_pod: int = 0
    # Equal for groups that compete for the same nodes or the same queue.
    pool: str = ""

    @property
    def weight(self) -> int:
        return self.gpus * GPU + self.pods


class Usage(NamedTuple):
    demand: Demand
    groups: int
    placed: bool = True
    # Without nodes and at the top of its LWS, so that it can be issued after larger pods have theirs.
    can_wait: bool = False


def demand_of(spec: Obj, labels: dict[str, str]) -> Demand:
    """Of one group of an LWS spec."""
    pods = [template["spec"] for template in pod_templates(spec).values()]
    leader, worker = pod_accelerators(pods[0]), pod_accelerators(pods[-1])
    size = group_size(spec)
    sizes = [sum(leader.values()), *[sum(worker.values())] * (size - 1)]
    pool = [
        sorted(worker),
        claims_devices(spec),
        [pods[-1].get(field) for field in _PLACES_A_POD],
        labels.get(keys.KUEUE_QUEUE),
    ]
    return Demand(gpus=sum(sizes), pods=size, largest_pod=max(sizes), pool=json.dumps(pool, sort_keys=True))
