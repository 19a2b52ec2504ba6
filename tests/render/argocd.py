"""The render for Argo CD, in this process."""

from kubectl_lws.manifests.findings import Findings
from kubectl_lws.manifests.yaml.reader import Reader
from kubectl_lws.render.argocd import for_argocd
from kubectl_lws.render.core import render
from kubectl_lws.render.job import JobSettings
from kubectl_lws.render.job_patch import read_patch
from tests.support import text

WAVE, OPTIONS = "argocd.argoproj.io/sync-wave", "argocd.argoproj.io/sync-options"


def generated(*objects, patch="", namespace="serving", **settings):
    reader = Reader(Findings())
    rendering = render(
        reader.read(text(*objects).encode(), "set.yaml"), reader.findings, {}, namespace, driven=True
    )
    job = JobSettings(image="kubectl-lws:test", patches=read_patch(patch.encode(), "job-patch"), **settings)
    return for_argocd(rendering, job, namespace)


def annotated(obj, annotations):
    obj["metadata"]["annotations"] = {**obj["metadata"].get("annotations", {}), **annotations}
    return obj


def annotation(obj, key):
    return obj["metadata"].get("annotations", {}).get(key)
