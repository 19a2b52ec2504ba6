"""A sync with `driver=background`, without Argo CD. The kubelet runs the Job."""

from kubectl_lws.objects import name_of, namespace_of
from tests.argocd import lua
from tests.cluster.client import path_of, until
from tests.render.argocd import annotated, annotation, generated
from tests.support import of_kind

TRACKING = "argocd.argoproj.io/tracking-id"
KEEPERS = {"ServiceAccount", "Role", "RoleBinding"}


def sync(lab, *objects, **settings):
    objects = generated(*lab.placed(objects), namespace=lab.namespace, background=True, **settings).objects
    applied = [obj for obj in objects if annotation(obj, "argocd.argoproj.io/hook") != "Skip"]
    lab.client.call("DELETE", lab.path("jobs", "llm-lws-roll") + "?propagationPolicy=Background")
    for obj in applied:
        path = path_of(f"{obj['kind'].lower()}s", namespace_of(obj) or lab.namespace, name_of(obj))
        path += "?fieldManager=argocd&force=true"
        lab.client.must("PATCH", path, annotated(obj, {TRACKING: "app:any"}), "application/apply-patch+yaml")
    assert len(of_kind(applied, "Job")) == 1


def becomes(lab, status, words=""):
    def health():
        return lua.run(lua.JOB_HEALTH, lab.get("jobs", "llm-lws-roll"))

    until(lambda: (now := health())["status"] == status and words in now["message"], lambda: str(health()))


def owners(obj):
    return {owner["kind"] for owner in obj["metadata"].get("ownerReferences", ())}
