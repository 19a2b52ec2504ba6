"""Asks the product, in this process, what it makes of a lab's groups that have no room."""

from kubectl_lws.cluster.clock import Clock
from kubectl_lws.cluster.kube.api import Api
from kubectl_lws.cluster.kube.connection import Connection
from kubectl_lws.cluster.kube.flags import ConfigFlags
from kubectl_lws.cluster.observe.evidence_reader import EvidenceReader
from kubectl_lws.cluster.observe.observer import Observer
from kubectl_lws.cluster.observe.scheduling import unplaced
from kubectl_lws.render.permissions import driver_permissions, optional_permissions
from tests.cluster.client import until
from tests.support import gpus, parsed, text

EIGHT = {"container": gpus(8)}


def create(lab, dset):
    """With no driver."""
    lab.kubectl("apply", "-f", "-", stdin=text(*lab.render(dset)))


def account(lab, dset, *, optional):
    """The kubeconfig of a ServiceAccount with the driver's permissions, with or without the optional ones."""
    permissions = [
        *driver_permissions(parsed(dset)),
        *(optional_permissions(parsed(dset)) if optional else ()),
    ]
    name = "full" if optional else "least"
    lab.client.must("POST", lab.path("serviceaccounts"), {"metadata": {"name": name}})
    rules = [permission.rule() for permission in permissions]
    lab.client.must("POST", lab.path("roles"), {"metadata": {"name": name}, "rules": rules})
    lab.kubectl("create", "rolebinding", name, f"--role={name}", f"--serviceaccount={lab.namespace}:{name}")
    user = f"--as=system:serviceaccount:{lab.namespace}:{name}"
    until(lambda: lab.kubectl("auth", "can-i", "list", "pods", user, check=False).code == 0, "the Role")
    token = lab.plane.token_of(lab.namespace, name)
    return lab.plane.write_kubeconfig(f"{lab.namespace}-{name}", {"token": token}, lab.namespace)


class SkippingClock(Clock):
    skipped = 0

    def monotonic(self):
        return super().monotonic() + self.skipped


class Room:
    def __init__(self, lab, kubeconfig=None):
        self.lab, self.warnings = lab, []
        self.api = Api(Connection(ConfigFlags(kubeconfig=str(kubeconfig or lab.kubeconfig))), SkippingClock())
        self.inquiry = EvidenceReader(self.api, self.warnings.append)

    def snapshot(self):
        return Observer(self.api, self.lab.namespace, "llm").snapshot()

    def unplaced(self):
        """With fresh evidence: the first pass notices the groups, and by the second a read is due."""
        snapshot = self.snapshot()
        self.inquiry.follow(snapshot)
        self.api.clock.skipped += 60
        return unplaced(self.inquiry.follow(snapshot), self.api.clock.now())

    def shows(self, *wanted):
        """Waits until the unplaced groups are these, each written as `STATE CAUSE pods`. Returns them."""
        found = []

        def matches():
            found[:] = self.unplaced()
            seen = (f"{each.state.name} {each.cause and each.cause.name} {each.pods}" for each in found)
            return sorted(seen) == sorted(wanted)

        until(matches, lambda: f"{wanted}; there are {found}")
        return found
