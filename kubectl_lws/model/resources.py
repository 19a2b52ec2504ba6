"""What a group of pods asks of the cluster."""

import re

from kubectl_lws.manifests import quantity
from kubectl_lws.model.types import group_size, pod_templates
from kubectl_lws.objects import Obj

Requests = dict[str, tuple[int, str]]
# Nothing marks a resource as an accelerator, so its name has to tell. These are matched in lower case.
_ACCELERATOR = r"""(?x)
    # The kind of device, in the domain or after it, as in gpu.intel.com/xe and hygon.com/dcunum.
    [gntx]pu(?!t) | gaudi | neuron | ascend | mig- | spyre | fpga | accelerator
    | /v?([il]pu|[dg]cu|ppu|mlu|aiu|rdu)
    # Vendors whose devices are all accelerators.
    | (\.ai|birentech.com|cambricon.com|enflame.com|qualcomm.com|tenstorrent.com|vastaitech.com)/
    # Vendors of network cards as well, whose GPUs may go by their model or their partitioning.
    | nvidia.com/(.*[_-])?([abhlv]\d{2,3}|g[abdhv]\d{3}|[lt]4|a2|rtx|tesla|geforce)
    | amd.com/(mi\d|[cdqst]px)
"""
_NO_DEVICE = r"""(?x)
    # Network cards.
    rdma | roce | sriov | infiniband | gpudirect | [/_-](v?nics?|net|network)($|[\d_.-])
    # Shares of a device, and settings that are written as a resource.
    | mem | cores | [_.-]v?core | percent | tiles | monitoring | priority
"""


def group_requests(spec: Obj) -> Requests:
    """The leader's requests plus each worker's, in billionths, with the style to spell them in."""
    pods = [_pod_requests(template["spec"]) for template in pod_templates(spec).values()]
    workers = group_size(spec) - 1
    return _add(pods[0], {name: (n * workers, style) for name, (n, style) in pods[-1].items() if workers})


def accelerators(spec: Obj) -> dict[str, int] | None:
    """GPUs and the like in one group, by resource name. None where DRA claims hide the number."""
    found = _accelerators(group_requests(spec))
    return None if claims_devices(spec) and not found else found


def pod_accelerators(pod: Obj) -> dict[str, int]:
    """GPUs and the like in one pod's spec, by resource name."""
    return _accelerators(_pod_requests(pod))


def claims_devices(spec: Obj) -> bool:
    return any(template["spec"].get("resourceClaims") for template in pod_templates(spec).values())


def _accelerators(requests: Requests) -> dict[str, int]:
    return {
        name: nanos // quantity.NANO
        for name, (nanos, _) in requests.items()
        if "/" in name and nanos and _is_accelerator(name.lower())
    }


def _is_accelerator(name: str) -> bool:
    if name.startswith("networking."):
        # GKE names these after the user's networks.
        return False
    return bool(re.search(_ACCELERATOR, name)) and not re.search(_NO_DEVICE, name[name.index("/") :])


def _pod_requests(pod: Obj) -> Requests:
    """As the scheduler counts: sidecars add up, and other init containers need room only while they run."""
    sidecars: Requests = {}
    peak: Requests = {}
    for container in pod.get("initContainers") or ():
        running = _add(sidecars, _requests(container))
        if container.get("restartPolicy") == "Always":
            sidecars = running
        peak = _larger(peak, running)
    total = sidecars
    for container in pod.get("containers") or ():
        total = _add(total, _requests(container))
    total = _larger(total, peak)
    own = pod.get("resources") or {}
    total = {**_parsed(own.get("limits")), **total, **_parsed(own.get("requests"))}
    return _add(total, _parsed(pod.get("overhead")))


def _requests(container: Obj) -> Requests:
    resources = container.get("resources") or {}
    return {**_parsed(resources.get("limits")), **_parsed(resources.get("requests"))}


def _parsed(amounts: Obj | None) -> Requests:
    return {name: quantity.parse(str(value)) for name, value in (amounts or {}).items()}


def _add(left: Requests, right: Requests) -> Requests:
    sums = {name: (left[name][0] + right[name][0], left[name][1]) for name in left.keys() & right.keys()}
    return {**left, **right, **sums}


def _larger(left: Requests, right: Requests) -> Requests:
    return {**left, **{name: max(value, left.get(name, value)) for name, value in right.items()}}
