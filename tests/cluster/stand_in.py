"""A stand-in for the LWS manager: it keeps a leader StatefulSet or Deployment for each LWS, and a worker
StatefulSet for each leader. It has no surge of its own, no restart policy and no webhook.

For an LWS with the annotation `DELETES_LEADERS`, or for all with the variable of that name, it deletes the
released leaders itself, as LWS does from v1.1.
"""

import copy
import hashlib
import json
import os
import threading
import time
from collections import Counter, defaultdict

from tests.cluster.client import path_of, until

LWS = "leaderworkerset.sigs.k8s.io/"
NAME, GROUP, WORKER, HASH = (
    LWS + key for key in ("name", "group-index", "worker-index", "template-revision-hash")
)
DELETES_LEADERS = "stand-in/deletes-leaders"
# By namespace, the leaders that it deleted before anyone else did.
deleted_leaders = Counter()
_STATUS_LAG = 1


def _index_policy():
    """Does the pod webhook's part: a pod's ordinal becomes its group's or its worker's index."""
    ordinal = 'object.metadata.name.substring(object.metadata.name.lastIndexOf("-") + 1)'
    key = f'"{WORKER}" in object.metadata.labels ? "{GROUP}" : "{WORKER}"'
    patch = (
        f'[JSONPatch{{op: "add", path: "/metadata/labels/" + jsonpatch.escapeKey({key}), value: {ordinal}}}]'
    )
    rule = {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods"]}
    selector = {
        "matchExpressions": [
            {"key": NAME, "operator": "Exists"},
            {"key": "pod-template-hash", "operator": "DoesNotExist"},
        ]
    }
    return {
        "matchConstraints": {"resourceRules": [rule], "objectSelector": selector},
        "reinvocationPolicy": "Never",
        "mutations": [{"patchType": "JSONPatch", "jsonPatch": {"expression": patch}}],
    }


def _owner(kind, api_version, obj):
    metadata = obj["metadata"]
    return [
        {
            "apiVersion": api_version,
            "kind": kind,
            "name": metadata["name"],
            "uid": metadata["uid"],
            "controller": True,
            "blockOwnerDeletion": True,
        }
    ]


def _marked(template, labels, annotations):
    template = copy.deepcopy(template)
    metadata = template.setdefault("metadata", {})
    metadata.setdefault("labels", {}).update(labels)
    metadata.setdefault("annotations", {}).update(annotations)
    return template


def _is_ready(pod):
    return any((c["type"], c["status"]) == ("Ready", "True") for c in pod["status"].get("conditions", ()))


class StandIn:
    def __init__(self, plane):
        self.client = plane.client
        self.sets, self.pods, self.templates, self.reported = {}, defaultdict(dict), {}, {}
        self.written, self.staffed, self.dirty, self.wake = {}, set(), set(), threading.Event()
        root = "/apis/admissionregistration.k8s.io/v1beta1/mutatingadmissionpolic"
        self.client.must("POST", f"{root}ies", {"metadata": {"name": "index"}, "spec": _index_policy()})
        self.client.must(
            "POST", f"{root}ybindings", {"metadata": {"name": "index"}, "spec": {"policyName": "index"}}
        )
        probe = {
            "metadata": {"name": "probe-1", "labels": {NAME: "probe"}},
            "spec": {"containers": [{"name": "c", "image": "i"}]},
        }
        until(
            lambda: (
                WORKER in str(self.client.call("POST", path_of("pods", "default") + "?dryRun=All", probe))
            ),
            "the index policy",
        )
        self.client.watch(path_of("leaderworkersets"), self._on_lws)
        self.client.watch(path_of("pods"), self._on_pod)
        threading.Thread(target=self._work, daemon=True).start()

    def _on_lws(self, kind, obj):
        key = obj["metadata"]["namespace"], obj["metadata"]["name"]
        self.sets[key] = None if kind == "DELETED" or "deletionTimestamp" in obj["metadata"] else obj
        self._touch(key)

    def _on_pod(self, kind, pod):
        metadata = pod["metadata"]
        key = metadata["namespace"], metadata.get("labels", {}).get(NAME)
        self.pods[key][metadata["uid"]] = pod
        if kind == "DELETED":
            del self.pods[key][metadata["uid"]]
        self._touch(key)

    def _touch(self, key):
        self.dirty.add(key)
        self.wake.set()

    def _work(self):
        while not self.client.closed.wait(0.02):
            self.wake.wait(0.2)
            self.wake.clear()
            for key in list(self.dirty):
                self.dirty.discard(key)
                if (lws := self.sets.get(key)) and not self._reconcile(lws, list(self.pods[key].values())):
                    self.dirty.add(key)

    def _reconcile(self, lws, pods):
        """Returns whether every write went through."""
        spec, metadata = lws["spec"], lws["metadata"]
        group = spec["leaderWorkerTemplate"]
        revision = hashlib.sha256(json.dumps(group, sort_keys=True).encode()).hexdigest()[:10]
        self.templates[revision] = group
        leaders = [pod for pod in pods if pod["metadata"]["labels"].get(WORKER) == "0"]
        staffed = [self._staff(lws, leader) for leader in leaders]
        fine = all(staffed)
        groups = {}
        for leader in leaders:
            labels = leader["metadata"]["labels"]
            ready = sum(
                _is_ready(pod) for pod in pods if pod["metadata"]["labels"].get(GROUP) == labels.get(GROUP)
            )
            groups[labels.get(GROUP)] = (
                ready >= self.templates[labels[HASH]]["size"],
                labels[HASH] == revision,
            )
        counts = {
            "readyReplicas": sum(g[0] for g in groups.values()),
            "updatedReplicas": sum(g[1] for g in groups.values()),
        }
        status = {"observedGeneration": metadata["generation"], "replicas": len(leaders), **counts}
        status["hpaPodSelector"] = f"{LWS}name={metadata['name']},{LWS}worker-index=0"
        if not self._keep_leaders(lws, revision, groups):
            return False
        if DELETES_LEADERS in metadata.get("annotations", {}) or os.environ.get("DELETES_LEADERS"):
            self._delete_released(lws, revision, leaders)
        return self._report(lws, status) and fine

    def _report(self, lws, status):
        """Status writes are the API server's largest cost, so counts that are still changing may lag."""
        metadata, replicas = lws["metadata"], lws["spec"]["replicas"]
        live = {key: lws.get("status", {}).get(key, 0) for key in status}
        if live == status:
            return True
        at_rest = {**dict.fromkeys(status, replicas), "observedGeneration": metadata["generation"]}
        urgent = at_rest in (live, status) or live["observedGeneration"] != metadata["generation"]
        if not urgent and time.monotonic() < self.reported.get(metadata["uid"], 0) + _STATUS_LAG:
            return False
        self.reported[metadata["uid"]] = time.monotonic()
        path = path_of("leaderworkersets", metadata["namespace"], metadata["name"])
        patch = {"metadata": {"uid": metadata["uid"]}, "status": status}
        return self.client.merge(f"{path}/status", patch)[0] == 200

    def _keep_leaders(self, lws, revision, groups):
        spec, metadata = lws["spec"], lws["metadata"]
        group, name, replicas = spec["leaderWorkerTemplate"], metadata["name"], spec["replicas"]
        written = spec.get("rolloutStrategy", {}).get("rollingUpdateConfiguration", {})
        rolling = {"partition": 0, "maxUnavailable": 1, **written}
        step = max(1, rolling["maxUnavailable"]) if isinstance(rolling["maxUnavailable"], int) else 1
        was_revision, was_replicas, partition, _ = self.written.get(
            metadata["uid"], (revision, replicas, 0, 0)
        )
        if was_revision != revision:
            partition = min(replicas, was_replicas)
        # Like LWS, release no more than maxUnavailable below the finished groups at the top.
        top = next((n for n in range(replicas, 0, -1) if groups.get(str(n - 1)) != (True, True)), 0)
        lowest = max(0, top - step)
        lowest += sum(not groups.get(str(n), (False,))[0] for n in range(lowest))
        wanted = revision, replicas, max(min(partition, lowest), rolling["partition"]), step
        if self.written.get(metadata["uid"]) == wanted:
            return True
        selector = {NAME: name, WORKER: "0"}
        template = _marked(
            group.get("leaderTemplate", group["workerTemplate"]),
            {**selector, HASH: revision},
            {LWS + "size": str(group["size"])},
        )
        workload = {"replicas": replicas, "selector": {"matchLabels": selector}, "template": template}
        kind = "Deployment" if spec.get("groupIdentity") == "Hash" else "StatefulSet"
        if kind == "StatefulSet":
            strategy = {
                "type": "RollingUpdate",
                "rollingUpdate": {"partition": wanted[2], "maxUnavailable": step},
            }
            workload.update(serviceName=name, podManagementPolicy="Parallel", updateStrategy=strategy)
        owned = {
            "name": name,
            "labels": {NAME: name},
            "ownerReferences": _owner("LeaderWorkerSet", "leaderworkerset.x-k8s.io/v1", lws),
        }
        path = path_of(f"{kind.lower()}s", metadata["namespace"], name) + "?fieldManager=stand-in&force=true"
        body = {"apiVersion": "apps/v1", "kind": kind, "metadata": owned, "spec": workload}
        if self.client.call("PATCH", path, body, "application/apply-patch+yaml")[0] not in (200, 201):
            return False
        self.written[metadata["uid"]] = wanted
        return True

    def _delete_released(self, lws, revision, leaders):
        """As eager as such a controller could be: all at once, in the background, and without waiting for the
        StatefulSet to see its partition."""
        _, _, partition, _ = self.written[lws["metadata"]["uid"]]
        for metadata in (leader["metadata"] for leader in leaders):
            labels = metadata["labels"]
            if lws["spec"].get("groupIdentity") == "Hash" or "deletionTimestamp" in metadata:
                continue
            if labels[HASH] != revision and int(labels[GROUP]) >= partition:
                path = path_of("pods", metadata["namespace"], metadata["name"])
                options = {"preconditions": {"uid": metadata["uid"]}, "propagationPolicy": "Background"}
                deleted_leaders[metadata["namespace"]] += self.client.call("DELETE", path, options)[0] == 200

    def _staff(self, lws, leader):
        metadata, labels = leader["metadata"], leader["metadata"]["labels"]
        if metadata["uid"] in self.staffed or "deletionTimestamp" in metadata:
            return True
        if GROUP not in labels:
            path = path_of("pods", metadata["namespace"], metadata["name"])
            return self.client.merge(path, {"metadata": {"labels": {GROUP: metadata["uid"]}}})[0] == 200
        group = self.templates[labels[HASH]]
        if lws["spec"].get("startupPolicy") == "LeaderReady" and not _is_ready(leader):
            return True
        selector = {NAME: labels[NAME], GROUP: labels[GROUP]}
        annotations = {LWS + "size": str(group["size"]), LWS + "leader-name": metadata["name"]}
        spec = {
            "replicas": group["size"] - 1,
            "ordinals": {"start": 1},
            "serviceName": lws["metadata"]["name"],
            "podManagementPolicy": "Parallel",
            "selector": {"matchLabels": selector},
            "template": _marked(group["workerTemplate"], {**selector, HASH: labels[HASH]}, annotations),
        }
        workers = {
            "metadata": {
                "name": metadata["name"],
                "labels": selector,
                "ownerReferences": _owner("Pod", "v1", leader),
            },
            "spec": spec,
        }
        if (
            group["size"] > 1
            and self.client.call("POST", path_of("statefulsets", metadata["namespace"]), workers)[0] != 201
        ):
            return False
        self.staffed.add(metadata["uid"])
        return True
