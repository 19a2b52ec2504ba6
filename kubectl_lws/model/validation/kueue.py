"""What Kueue cannot admit."""

from kubectl_lws import keys
from kubectl_lws.manifests.findings import Spot
from kubectl_lws.model.types import DisaggregatedSet, Role, pod_templates
from kubectl_lws.model.validation.names import longest_name
from kubectl_lws.objects import labels_of
from kubectl_lws.text import count

# A pod's label names its Workload, `leaderworkerset-<lws>-<ordinal>-<5 digits>`, in at most 63 characters.
_NAME_AND_ORDINAL = 40


def is_queued(role: Role) -> bool:
    templates = pod_templates(role.spec).values()
    return any(keys.KUEUE_QUEUE in labels for labels in (role.labels, *map(labels_of, templates)))


def check_kueue(dset: DisaggregatedSet, spot: Spot) -> None:
    for role in filter(is_queued, dset.parents):
        if role.hashed:
            cause = "Kueue does not admit groups with groupIdentity: Hash, so their pods stay gated"
            spot.at(*role.path, "spec", "groupIdentity").warn(cause, "use Ordinal, or remove the queue")
    for role in filter(is_queued, dset.roles):
        name, limit = longest_name(dset, role), _NAME_AND_ORDINAL - len(str(max(role.ordinals() - 1, 0)))
        if len(name) > limit:
            cause = f"the LWS name has {len(name)} characters, and past {limit} older Kueue leaves pods gated"
            fix = f"cut {count(len(name) - limit, 'character')} from a name, or upgrade Kueue"
            spot.at(*role.pool_path, "name").warn(cause, fix)
