"""The real HPA controller, on an external metric that the test sets.

No metrics adapter runs. The controller lists `<metric name>` in the external metrics API, and a CRD of that
name gives the same reply.
"""

from tests.cluster import crds
from tests.cluster.client import path_of
from tests.support import hpa

_GROUP, _METRIC = "external.metrics.k8s.io", "requests"
# The load that one group takes.
PER_GROUP = 10


def metric_crd():
    crd = crds.loose(_GROUP, "v1beta1", "ExternalMetricValue")
    crd["metadata"] = {
        "name": f"{_METRIC}.{_GROUP}",
        "annotations": {"api-approved.kubernetes.io": "unapproved"},
    }
    crd["spec"]["names"]["plural"] = _METRIC
    crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["value"] = {"type": "string"}
    return crd


def hpa_on_load(kind="AverageValue", fewest=2, most=30):
    obj, field = hpa(fewest=fewest, most=most), "value" if kind == "Value" else "averageValue"
    external = {"metric": {"name": _METRIC}, "target": {"type": kind, field: str(PER_GROUP)}}
    obj["spec"]["metrics"] = [{"type": "External", "external": external}]
    # It acts at once, in both directions.
    policies = [{"type": "Pods", "value": 100, "periodSeconds": 1}]
    rules = {"stabilizationWindowSeconds": 0, "policies": policies, "selectPolicy": "Max"}
    obj["spec"]["behavior"] = {"scaleUp": rules, "scaleDown": rules}
    return obj


class HpaController:
    """For one test alone, since other tests scale as an autoscaler would."""

    def __init__(self, lab):
        self.lab, plane = lab, lab.plane
        self.path = f"/apis/{_GROUP}/v1beta1/namespaces/{lab.namespace}/{_METRIC}"
        if lab.client.call("GET", self.path)[0] == 404:
            plane.define(metric_crd())
        for obj in lab.client.must("GET", path_of("horizontalpodautoscalers"))["items"]:
            lab.client.call(
                "DELETE",
                path_of("horizontalpodautoscalers", *map(obj["metadata"].get, ("namespace", "name"))),
            )
        value = {
            "apiVersion": f"{_GROUP}/v1beta1",
            "kind": "ExternalMetricValue",
            "metadata": {"name": "now"},
        }
        lab.client.must("POST", self.path, {**value, "value": "0"})
        plane.processes.start(
            *("hpa", "kube-controller-manager", f"--kubeconfig={plane.kubeconfig}", "--secure-port=0"),
            *("--bind-address=127.0.0.1", "--leader-elect=false", "--controllers=horizontalpodautoscaling"),
            "--horizontal-pod-autoscaler-sync-period=1s",
        )
        lab.cleanup.callback(plane.processes.kill, "hpa")

    def report(self, value):
        self.lab.client.must(
            "PATCH", f"{self.path}/now", {"value": str(value)}, "application/merge-patch+json"
        )
