"""Which Volcano PodGroups may carry `minResources`.

Volcano charges that to the queue even while the PodGroup has no pod, so an empty one starves the others.
"""

from kubectl_lws import keys
from kubectl_lws.cluster.observe.lws import LiveLws
from kubectl_lws.cluster.observe.pod_groups import ordinal_of, stem_of
from kubectl_lws.model.types import DisaggregatedSet
from kubectl_lws.objects import Obj, labels_of
from kubectl_lws.render.gangs import min_resources


def reservation(pod_group: Obj, live: LiveLws | None, dset: DisaggregatedSet) -> Obj | None:
    """The `minResources` that a live PodGroup should have, given its LWS."""
    ordinal, gang_key = ordinal_of(pod_group), stem_of(pod_group).gang_key
    if live is None or live.deleted or ordinal is None or ordinal >= live.replicas:
        return None
    # An autoscaler can remove groups above its minimum at any time, with no driver running to clean up.
    external = (role for role in dset.roles if role.replicas is None)
    if any(role.name == keys.role_of(labels_of(pod_group)) and ordinal >= role.fewest for role in external):
        return None
    labels = labels_of(live.spec["leaderWorkerTemplate"]["workerTemplate"])
    revision = labels.get(keys.REVISION)
    leader, uniform = live.leader_at(ordinal), live.leaders is None or live.leaders.uniform
    if ordinal < live.partition and (leader.revision != revision if leader else not uniform):
        # The partition holds this group on an old template that we cannot render, so keep its amount.
        held = {pod.gang_key for pod in live.pods if pod.revision != revision}
        is_its_own = gang_key == leader.gang_key if leader else gang_key in held
        return pod_group["spec"].get("minResources") if is_its_own else None
    return min_resources(live.spec) if labels.get(keys.GANG_KEY) == gang_key else None
