"""A sync with the hook, without Argo CD: this applies the waves, and the kubelet runs the Job."""

from tests.argocd.support import SPEC, argo_environment
from tests.cluster.client import until
from tests.cluster.lab import on_node
from tests.support import execute, load, of_kind, text, write

WAVE = "argocd.argoproj.io/sync-wave"


def generate(lab, *objects):
    write(lab.folder / "app/all.yaml", *map(on_node, objects))
    return load(
        execute(
            *SPEC["generate"]["command"],
            cwd=lab.folder / "app",
            check=True,
            **argo_environment(lab.namespace),
        ).out
    )


def run_hook(lab, objects):
    """Applies the first wave, and returns the Job's result and the second wave."""
    later = [obj for obj in objects if obj["metadata"].get("annotations", {}).get(WAVE) == "1"]
    jobs, runs = of_kind(objects, "Job"), len(lab.node.jobs)
    lab.kubectl("delete", "jobs", "--all")
    left = later + jobs + of_kind(objects, "DisaggregatedSet")
    lab.kubectl("apply", "-f", "-", stdin=text(*(obj for obj in objects if obj not in left), *jobs))
    until(lambda: len(lab.node.jobs) > runs, "the Job")
    return lab.node.jobs[-1], later


def sync(lab, *objects):
    result, later = run_hook(lab, generate(lab, *objects))
    assert result.code == 0, result.err
    generations = lab.generations()
    lab.kubectl("apply", "-f", "-", stdin=text(*later))
    assert lab.generations() == generations
