"""Whether the nodes have the accelerators for some fleets.

It ignores taints, affinity and quotas, so it can miss a shortage but does not invent one.
"""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple

from kubectl_lws import keys
from kubectl_lws.cluster.kube.api import Api
from kubectl_lws.cluster.kube.resources import PODS, Resource
from kubectl_lws.manifests import quantity
from kubectl_lws.model.resources import pod_accelerators
from kubectl_lws.model.types import group_size, pod_templates
from kubectl_lws.objects import Obj, dig, labels_of, name_of, namespace_of
from kubectl_lws.text import count

_NODES = Resource(api_version="v1", plural="nodes", namespaced=False)


class _PodNeed(NamedTuple):
    resource: str
    each: int
    pods: int
    node_selector: frozenset[tuple[str, str]]


def shortage(api: Api, wanted: Iterable[tuple[Obj, int]], own: Collection[tuple[str, str]]) -> str:
    """Says why the nodes cannot hold `wanted`, which has LWS specs and their groups. Empty if they may.

    `own` has the namespace and name of each LWS whose pods make way. Raises if nodes cannot be listed.
    """
    nodes = api.items(_NODES, None)
    used: dict[str, Counter[str]] = {}
    # Without permission to list all pods, the nodes count as empty.
    for pod in api.items(
        PODS, None, absent=(403,), fieldSelector="status.phase!=Succeeded,status.phase!=Failed"
    ):
        if (namespace_of(pod), labels_of(pod).get(keys.LWS_NAME)) not in own:
            used.setdefault(pod["spec"].get("nodeName", ""), Counter()).update(pod_accelerators(pod["spec"]))
    needs = list(_needs(wanted))
    for resource in dict.fromkeys(need.resource for need in needs):
        alike = [need for need in needs if need.resource == resource]
        selectors = dict.fromkeys(need.node_selector for need in alike)
        by_selector = ([need for need in alike if need.node_selector == each] for each in selectors)
        for group in (alike, *by_selector):
            free = [
                max(0, _allocatable(node, resource) - used.get(name_of(node), Counter())[resource])
                for node in nodes
                if any(need.node_selector <= set(labels_of(node).items()) for need in group)
            ]
            # A pod needs all of its accelerators on one node, so count in blocks of each pod size too.
            for block in sorted({1, *(need.each for need in group)}):
                asked = sum(need.pods * (need.each // block) for need in group)
                if asked > (room := sum(number // block for number in free)):
                    what = f"{asked:,}" if block == 1 else f"{count(asked, 'pod')} with {block}"
                    return f"the change needs {what} {resource}, and they have room for {room:,}"
    return ""


def _needs(wanted: Iterable[tuple[Obj, int]]) -> Iterator[_PodNeed]:
    for spec, groups in wanted:
        pods = [template["spec"] for template in pod_templates(spec).values()]
        for pod, number in ((pods[0], groups), (pods[-1], groups * (group_size(spec) - 1))):
            selector = frozenset((pod.get("nodeSelector") or {}).items())
            yield from (
                _PodNeed(name, each, number, selector) for name, each in pod_accelerators(pod).items()
            )


def _allocatable(node: Obj, resource: str) -> int:
    return quantity.parse(dig(node, "status", "allocatable", resource) or "0")[0] // quantity.NANO
