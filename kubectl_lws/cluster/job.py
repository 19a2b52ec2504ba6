"""What the driver tells its own Argo CD hook Job when it fails."""

import time
from contextlib import suppress

from kubectl_lws import keys
from kubectl_lws.cluster.kube.api import Api, Resource
from kubectl_lws.cluster.ownership import hook_owner
from kubectl_lws.cluster.record import timestamp
from kubectl_lws.errors import ClusterError
from kubectl_lws.model.types import DisaggregatedSet

_JOBS = Resource("batch/v1", "jobs")


def report_failure(api: Api, dset: DisaggregatedSet, message: str) -> None:
    name = keys.job_name(dset.name)
    # Argo CD never prunes a hook, so a failed one would outlive its set.
    with suppress(ClusterError):
        api.patch(
            _JOBS, dset.namespace, name, "merge", {"metadata": {"ownerReferences": [hook_owner(api, dset)]}}
        )
    # The Job controller fails the Job with this condition's message, and Argo CD shows that as the sync's.
    # Otherwise all that it could say is "reached the specified backoff limit".
    condition = {"type": "FailureTarget", "status": "True", "reason": "RolloutFailed", "message": message}
    status = {"conditions": [{**condition, "lastTransitionTime": timestamp(time.time())}]}
    with suppress(ClusterError):
        path = f"{_JOBS.path(dset.namespace, name)}/status"
        api.request("PATCH", path, {"status": status}, "application/merge-patch+json", fieldManager=keys.TOOL)
