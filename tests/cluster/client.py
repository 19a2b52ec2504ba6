"""A small API client for the tests, which shares nothing with the product's."""

import json
import threading
import time

import urllib3

_GROUPS = {
    "leaderworkersets": "leaderworkerset.x-k8s.io/v1",
    "disaggregatedsets": "disaggregatedset.x-k8s.io/v1",
    "disaggregatedsetrolescalers": "disaggregatedset.x-k8s.io/v1",
    "statefulsets": "apps/v1",
    "deployments": "apps/v1",
    "replicasets": "apps/v1",
    "leases": "coordination.k8s.io/v1",
    "horizontalpodautoscalers": "autoscaling/v2",
    "scaledobjects": "keda.sh/v1alpha1",
    "podgroups": "scheduling.volcano.sh/v1beta1",
    "queues": "scheduling.volcano.sh/v1beta1",
    "workloads": "kueue.x-k8s.io/v1beta2",
    "clusterqueues": "kueue.x-k8s.io/v1beta2",
    "localqueues": "kueue.x-k8s.io/v1beta2",
    "resourceflavors": "kueue.x-k8s.io/v1beta2",
    "admissionchecks": "kueue.x-k8s.io/v1beta2",
    "poddisruptionbudgets": "policy/v1",
    "jobs": "batch/v1",
    "roles": "rbac.authorization.k8s.io/v1",
    "rolebindings": "rbac.authorization.k8s.io/v1",
    "applications": "argoproj.io/v1alpha1",
}
TROUBLE = (urllib3.exceptions.HTTPError, OSError, ValueError)
# A simulated lab puts its own here.
clock = time


def path_of(plural, namespace=None, name=None):
    root = f"/apis/{_GROUPS[plural]}" if plural in _GROUPS else "/api/v1"
    return "/".join(filter(None, (root, namespace and f"namespaces/{namespace}", plural, name)))


def until(condition, what="the condition", seconds=120):
    """The limit is only there to end a hung test."""
    give_up, pause = clock.monotonic() + seconds, 0.02
    while not (result := condition()):
        assert clock.monotonic() < give_up, f"gave up waiting for {what() if callable(what) else what}"
        clock.sleep(pause)
        pause = min(1.3 * pause, 0.25)
    return result


class Client:
    def __init__(self, server, authority, token):
        self.server, self.headers = server, {"Authorization": f"Bearer {token}"} if token else {}
        self.pool = urllib3.PoolManager(ca_certs=authority, maxsize=64, retries=False)
        self.closed = threading.Event()

    def open(self, method, path, body=None, content_type="application/json", **options):
        headers = {**self.headers, "Content-Type": content_type}
        return self.pool.urlopen(method, self.server + path, body=body, headers=headers, **options)

    def call(self, method, path, body=None, content_type="application/json"):
        """Status and body. The status is 0 while the server is down."""
        try:
            response = self.open(
                method, path, None if body is None else json.dumps(body), content_type, timeout=60
            )
            return response.status, json.loads(response.data) if response.data[:1] == b"{" else {}
        except TROUBLE:
            return 0, {}

    def must(self, *request):
        status, body = self.call(*request)
        # Text, since pytest shortens any other message and would cut off the server's reason.
        assert 200 <= status < 300, f"{request[:2]}: {status} {body}"
        return body

    def merge(self, path, patch):
        return self.call("PATCH", path, patch, "application/merge-patch+json")

    def watch(self, path, handle, stop=None):
        """Calls `handle(event type, object)` from a thread, for what is there and for every change."""
        stop, known = stop or self.closed, {}

        def deliver(kind, obj):
            known[obj["metadata"]["uid"]] = obj
            if kind == "DELETED":
                del known[obj["metadata"]["uid"]]
            handle(kind, obj)

        def catch_up():
            status, listing = self.call("GET", path)
            if status != 200:
                return None
            present = {obj["metadata"]["uid"] for obj in listing["items"]}
            for obj in [obj for uid, obj in known.items() if uid not in present]:
                deliver("DELETED", obj)
            for obj in listing["items"]:
                deliver("MODIFIED", obj)
            return listing["metadata"]["resourceVersion"]

        def follow(version):
            while not stop.is_set() and not self.closed.is_set():
                version = version or catch_up()
                try:
                    url = f"{path}?watch=1&timeoutSeconds=30&resourceVersion={version}"
                    for line in self.open("GET", url, preload_content=False) if version else ():
                        event = json.loads(line)
                        if stop.is_set() or event.get("type") not in ("ADDED", "MODIFIED", "DELETED"):
                            version = None
                            break
                        version = event["object"]["metadata"]["resourceVersion"]
                        deliver(event["type"], event["object"])
                except TROUBLE:
                    pass
                time.sleep(0.1)

        threading.Thread(target=follow, args=(catch_up(),), daemon=True).start()
