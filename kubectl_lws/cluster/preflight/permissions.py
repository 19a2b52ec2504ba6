"""Whether RBAC allows everything that the rollout will do."""

from kubectl_lws.cluster.driver.start import start_of
from kubectl_lws.cluster.kube.access import Access
from kubectl_lws.cluster.observe.snapshot import Snapshot
from kubectl_lws.cluster.state.rejection import Attempt
from kubectl_lws.errors import ClusterError
from kubectl_lws.model.types import DisaggregatedSet
from kubectl_lws.render.permissions import driver_permissions, permissions_of_check
from kubectl_lws.text import series


def check_permissions(access: Access, dset: DisaggregatedSet) -> None:
    if lacking := access.lacking(driver_permissions(dset), dset.namespace):
        fix = "ask for a Role like the one that `kubectl lws render --argocd` prints"
        raise ClusterError(f"no permission in the namespace {dset.namespace} to {series(lacking)}; {fix}")


def check_permissions_of_checks(access: Access, dset: DisaggregatedSet, snapshot: Snapshot) -> None:
    """Skipped if no check will run, so that a missing permission never blocks a revert."""
    record = snapshot.record()
    if not (
        dset.options.checks
        and start_of(dset, snapshot, record, snapshot.at, Attempt.BY_HAND)(record).analysis
    ):
        return
    for check in dset.options.checks:
        for namespace, needed in permissions_of_check(check, dset.namespace):
            if lacking := access.lacking([needed], namespace):
                what = f"{series(lacking)} {needed.name} in the namespace {namespace}"
                raise ClusterError(f"no permission to {what}, which the check {check.name} needs; ask for it")
