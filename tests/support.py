"""Builders and runners that the tests share."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import pytest
import yaml

from kubectl_lws import api
from kubectl_lws.manifests.findings import Findings
from kubectl_lws.manifests.yaml.reader import Reader
from kubectl_lws.render.core import render

ROOT = Path(__file__).parent.parent
SHARED = ROOT.parent / "shared"
BIN = Path(sys.executable).parent
REVISION = "disaggregatedset.x-k8s.io/revision"
STRATEGIES = ("partition", "side-by-side")

needs_shared = pytest.mark.skipif(
    not SHARED.is_dir(), reason="the reference material is not beside the checkout"
)
both_strategies = pytest.mark.parametrize("strategy", STRATEGIES)


def need(*programs):
    """Skip, or in CI fail, unless these are on PATH."""
    if missing := [name for name in programs if not shutil.which(name)]:
        message = (
            f"needs {', '.join(missing)} on PATH; `make tools` installs them from conda-forge with micromamba"
        )
        (pytest.fail if os.environ.get("REQUIRE_TOOLS") else pytest.skip)(message)


def role(
    name, replicas=1, image="model:a", size=None, *, pod=None, container=None, group=None, spec=None, **fields
):
    """`replicas` None makes it External. The keywords add fields at each level."""
    template = {
        "spec": {"containers": [{"name": "server", "image": image, **(container or {})}], **(pod or {})}
    }
    group = {"workerTemplate": template, **({"size": size} if size is not None else {}), **(group or {})}
    scale = {} if replicas is None else {"replicas": replicas}
    scaling = {"scaling": {"mode": "External"}} if replicas is None else {}
    return {
        "name": name,
        "spec": {**scale, "leaderWorkerTemplate": group, **(spec or {})},
        **scaling,
        **fields,
    }


def make_set(*roles, name="llm", namespace=None, spec=None, **options):
    annotations = {f"kubectl-lws/{key.replace('_', '-')}": str(value) for key, value in options.items()}
    metadata = {"name": name, "annotations": annotations, **({"namespace": namespace} if namespace else {})}
    spec = {"roles": list(roles), **(spec or {})}
    return {
        "apiVersion": "disaggregatedset.x-k8s.io/v1",
        "kind": "DisaggregatedSet",
        "metadata": metadata,
        "spec": spec,
    }


def pair(prefill=2, decode=2, image="model:a", size=None, *, each=None, **settings):
    """The usual set. `each` holds keywords for both roles."""
    roles = (
        role(name, n, image, size, **(each or {})) for name, n in (("prefill", prefill), ("decode", decode))
    )
    return make_set(*roles, **settings)


def rolling(**fields):
    return {"rolloutStrategy": {"rollingUpdateConfiguration": fields}}


def canary(percent, dimension="Groups"):
    return {"rolloutStrategy": {"canary": {"percent": percent, "dimension": dimension}}}


def pools(**replicas):
    """A role's `subRoles`. None makes a pool External."""
    external = {"scaling": {"mode": "External"}}
    return [{"name": name, **(external if n is None else {"replicas": n})} for name, n in replicas.items()]


def gpus(number):
    return {"resources": {"limits": {"nvidia.com/gpu": number}}}


def hpa(target="llm-prefill", fewest=2, most=5):
    reference = {
        "apiVersion": "disaggregatedset.x-k8s.io/v1",
        "kind": "DisaggregatedSetRoleScaler",
        "name": target,
    }
    spec = {"scaleTargetRef": reference, "minReplicas": fewest, "maxReplicas": most}
    return {
        "apiVersion": "autoscaling/v2",
        "kind": "HorizontalPodAutoscaler",
        "metadata": {"name": target},
        "spec": spec,
    }


def config_map(name="settings", **data):
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": data}


def text(*objects):
    return api.to_yaml(json.loads(json.dumps(objects)))


def load(stream):
    """By another library than the one under test."""
    return [obj for obj in yaml.load_all(stream, yaml.CSafeLoader) if obj is not None]


def rendered(*objects, namespace="", **flags):
    return api.render(
        text(*objects), options={k.replace("_", "-"): v for k, v in flags.items()}, namespace=namespace
    )


def parsed(*objects):
    reader = Reader(Findings())
    return render(
        reader.read(json.dumps({"apiVersion": "v1", "kind": "List", "items": objects}).encode(), "set.json"),
        reader.findings,
        {},
    ).sets[0]


def of_kind(objects, kind="LeaderWorkerSet"):
    return [obj for obj in objects if obj["kind"] == kind]


def names(objects):
    return [obj["metadata"]["name"] for obj in objects]


def revision_of(*objects, **flags):
    return of_kind(rendered(*objects, **flags))[0]["metadata"]["labels"][REVISION]


def write(path, *objects):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text(*objects))
    return path


class Result(NamedTuple):
    code: int
    out: str
    err: str

    def json(self):
        return json.loads(self.out)

    def refused(self, *words, code=2):
        """Asserts a clean failure whose message has all of `words`."""
        assert (self.code, self.out) == (code, ""), self
        assert "Traceback" not in self.err
        for word in words:
            assert word in self.err, self.err


def environment(**extra):
    """With our executables first, and nothing that could lead to a developer's own cluster or repository."""
    kept = {
        key: value
        for key, value in os.environ.items()
        if not key.startswith(("GIT_", "KUBERNETES_", "PRE_COMMIT"))
    }
    identity = {
        f"GIT_{who}_{what}": value
        for who in ("AUTHOR", "COMMITTER")
        for what, value in (("NAME", "test"), ("EMAIL", "test@localhost"))
    }
    isolated = {
        "KUBECONFIG": "/nonexistent",
        "GIT_CONFIG_GLOBAL": os.devnull,
        "PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}",
    }
    return {**kept, **identity, **isolated, **{key: str(value) for key, value in extra.items()}}


def execute(*command, stdin="", cwd=None, check=False, **env):
    done = subprocess.run(
        list(map(str, command)),
        input=stdin,
        capture_output=True,
        text=True,
        cwd=cwd,
        env=environment(**env),
        timeout=600,
    )
    assert not (check and done.returncode), done.stdout + done.stderr
    return Result(done.returncode, done.stdout, done.stderr)


class Repo:
    def __init__(self, path):
        self.path = path
        path.mkdir(exist_ok=True)
        self.git("init", "-q", "-b", "main")

    def git(self, *arguments):
        return execute("git", *arguments, cwd=self.path, check=True).out.strip()

    def stage(self, files):
        """Each file gets text, an object, a list of objects, or None to delete it."""
        for name, content in files.items():
            path = self.path / name
            path.parent.mkdir(parents=True, exist_ok=True)
            if content is None:
                path.unlink()
            else:
                path.write_text(
                    content
                    if isinstance(content, str)
                    else text(*content if isinstance(content, list) else [content])
                )
        self.git("add", "-A")

    def commit(self, files):
        self.stage(files)
        self.git("commit", "-q", "--allow-empty", "-m", "change")
        return self.git("rev-parse", "HEAD")


def blocks(page, language):
    return re.findall(rf"(?ms)^```{language}\n(.*?)^```", page.read_text())
