"""Fleets as they are before an import."""

from tests.support import load, of_kind, role

IMPORTED = "kubectl-lws/imported"


def plain(name, replicas=2, image="a", size=None, *, app=None, metadata=None, **fields):
    """Its pods' `app` is its role."""
    spec = role(name, replicas, image, size, **fields)["spec"]
    spec["leaderWorkerTemplate"]["workerTemplate"]["metadata"] = {"labels": {"app": app or name}}
    return {
        "apiVersion": "leaderworkerset.x-k8s.io/v1",
        "kind": "LeaderWorkerSet",
        "metadata": {"name": name, **(metadata or {})},
        "spec": spec,
    }


def lws_autoscaler(name, fewest=2, most=6):
    target = {"apiVersion": "leaderworkerset.x-k8s.io/v1", "kind": "LeaderWorkerSet", "name": name}
    return {
        "apiVersion": "autoscaling/v2",
        "kind": "HorizontalPodAutoscaler",
        "metadata": {"name": name},
        "spec": {"scaleTargetRef": target, "minReplicas": fewest, "maxReplicas": most},
    }


def edited(stream, image=None, replicas=None, slices=None, **options):
    """The objects of what `import` printed, with the changes that a user would commit next."""
    objects = load(stream)
    (dset,) = of_kind(objects, "DisaggregatedSet")
    annotations = {f"kubectl-lws/{key.replace('_', '-')}": str(value) for key, value in options.items()}
    dset["metadata"]["annotations"].update(annotations)
    dset["spec"].update({"slices": slices} if slices else {})
    for entry in dset["spec"]["roles"]:
        if entry["name"] in (replicas or {}):
            entry["spec"]["replicas"] = replicas[entry["name"]]
        for field, template in entry["spec"]["leaderWorkerTemplate"].items():
            if image and field in ("leaderTemplate", "workerTemplate"):
                template["spec"]["containers"][0]["image"] = image
    return objects


def deployment(name, replicas=2, labels=None, pod=None, **spec):
    labels = labels or {"role": name}
    containers = [{"name": "server", "image": "a"}]
    template = {"metadata": {"labels": labels}, "spec": {"containers": containers, **(pod or {})}}
    return {
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "metadata": {"name": name},
        "spec": {"replicas": replicas, "selector": {"matchLabels": labels}, "template": template, **spec},
    }
