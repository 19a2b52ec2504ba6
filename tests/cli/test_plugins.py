"""kustomize, Helm and kubectl, each for real."""

import hashlib
import json
import os
import sys
import tarfile

import pytest

from kubectl_lws.version import VERSION
from tests.cluster.kube.desk import kubeconfig
from tests.cluster.kube.servers import Gateway, Recorder
from tests.support import ROOT, SHARED, execute, load, names, need, of_kind, pair, rendered, text, write


def test_kustomize_runs_the_function():
    need("kustomize")
    built = execute(
        "kustomize",
        "build",
        "--enable-alpha-plugins",
        "--enable-exec",
        ROOT / "plugins/kustomize",
        check=True,
    ).out
    direct = execute("kubectl-lws", "render", "-k", ROOT / "examples/kustomize", "--max-surge", "2").out
    assert sorted(load(built), key=str) == sorted(load(text(*load(direct))), key=str)


def test_the_function_reads_its_config_and_reports_errors(lws):
    def resource_list(*items, **data):
        return text(
            {
                "apiVersion": "config.kubernetes.io/v1",
                "kind": "ResourceList",
                "items": items,
                "functionConfig": {"data": data},
            }
        )

    (answer,) = load(lws("krm", stdin=resource_list(pair(), partition=1, namespace="n")).out)
    assert answer["items"] == rendered(pair(), partition=1, namespace="n")
    lws("krm", stdin=resource_list(pair(), partiton=1)).refused("did you mean partition")
    lws("krm", stdin=resource_list(pair(-1))).refused("<stdin>:", "replicas")
    lws("krm", stdin=text(pair())).refused("expected one ResourceList")


@pytest.mark.parametrize("major", [3, 4])
def test_helm_post_renders(tmp_path, major):
    helm = "helm" if major == 4 else os.environ.get("HELM3") or "helm3"
    need(helm)
    write(tmp_path / "chart/Chart.yaml", {"apiVersion": "v2", "name": "chart", "version": "0.1.0"})
    write(tmp_path / "chart/templates/set.yaml", pair())
    homes = {f"HELM_{kind}_HOME": tmp_path / kind for kind in ("DATA", "CACHE", "CONFIG")}
    assert execute(helm, "version", "--short", **homes).out.startswith(f"v{major}")
    if major == 4:
        execute(helm, "plugin", "install", ROOT / "plugins/helm", check=True, **homes)
    renderer = "kubectl-lws" if major == 4 else ROOT / "plugins/helm/post-render"
    command = (helm, "template", tmp_path / "chart", "--post-renderer", renderer)
    assert load(execute(*command, "--post-renderer-args=--partition=1", check=True, **homes).out) == rendered(
        pair(), partition=1
    )
    assert execute(*command, "--post-renderer-args=--partition=x", **homes).code != 0


@pytest.mark.parametrize(
    ("words", "answer"),
    [
        (["r"], "render rollout :4"),
        (["rollout", "p"], "pause promote :4"),
        (["render", "--max-s"], "--max-surge --max-skew :4"),
        (["render", "--gang", "k"], "kubernetes kubernetes-v1alpha2 :4"),
        (["plan", "--strategy=s"], "side-by-side :4"),
        (["diff", "-o", "m"], "markdown :4"),
        (["render", "-f", ""], ":0"),
        (["status", ""], ":4"),
    ],
)
def test_kubectl_completes(words, answer):
    need("kubectl")
    assert execute("kubectl", "__complete", "lws", *words).out.split() == answer.split()


def assert_works(folder, cwd):
    """Through the real kubectl, with only `folder` offering the plugin, and with every data file."""
    need("kubectl")
    path = os.pathsep.join([str(folder), os.path.dirname(execute("which", "kubectl").out.strip())])
    public = SHARED / "manifests/valid/llmd-wide-ep-gpu-vllm-size2.yaml"
    source = public if public.exists() else ROOT / "examples/multi-host.yaml"

    def kubectl(*arguments, check=True):
        return execute("kubectl", "lws", *arguments, cwd=cwd, check=check, PATH=path)

    objects = load(kubectl("render", "-f", source, "--gang", "volcano", "--partition", "50%").out)
    assert len(of_kind(objects)) == 2
    assert of_kind(objects, "PodGroup")
    assert kubectl("validate", "-f", ROOT / "tests/model/golden/plain.yaml").out.startswith("1 set valid")
    assert names(load(kubectl("install", "argocd", "--image", "a:b").out)) == [
        "kubectl-lws-plugin",
        "argocd-cm",
        "argocd-repo-server",
    ]
    kubectl("status", check=False).refused("no cluster is configured", code=1)
    with Recorder() as server, Gateway("socks5", server.server_port) as gateway:
        server.status = lambda request: 404
        (cwd / "config").write_text(
            json.dumps(kubeconfig({"server": server.url, "proxy-url": gateway.url}, {}))
        )
        assert "does not serve" in kubectl("install", "gang-policy", "--kubeconfig", "config").err
        assert gateway.tunnels
    assert execute("kubectl", "__complete", "lws", "va", PATH=path).out == "validate\n:4\n"


@pytest.fixture(scope="module")
def venv(tmp_path_factory):
    """One for both forms, since installing the dependencies takes most of the time."""
    folder = tmp_path_factory.mktemp("venv")
    execute(sys.executable, "-m", "venv", "--without-pip", folder, check=True)
    return folder


@pytest.mark.xdist_group("install")
@pytest.mark.parametrize("form", ["wheel", "git"])
@pytest.mark.long("wheel")
def test_an_install_outside_the_checkout(published, venv, tmp_path, form):
    source = f"git+{published.as_uri()}"
    if form == "wheel":
        execute(sys.executable, "-m", "build", "--outdir", tmp_path, published, check=True)
        (source,) = tmp_path.glob("*.whl")
    pip = (sys.executable, "-m", "pip", "--python", venv / "bin/python")
    execute(*pip, "uninstall", "--yes", "kubectl-lws", check=True)
    assert not (venv / "bin/kubectl-lws").exists()
    execute(*pip, "install", "--no-compile", source, check=True)
    assert_works(venv / "bin", tmp_path)


def test_the_krew_archive_runs_with_only_python(published, tmp_path):
    execute(sys.executable, published / "plugins/kubectl/build_krew.py", "--output-dir", tmp_path, check=True)
    archive = tmp_path / f"kubectl-lws-{VERSION}.tar.gz"
    (platform,) = load((tmp_path / "lws.yaml").read_text())[0]["spec"]["platforms"]
    assert platform["sha256"] == hashlib.sha256(archive.read_bytes()).hexdigest()
    with tarfile.open(archive) as tar:
        tar.extractall(tmp_path / "store", filter="data")
    # As on another platform, where none of them would load.
    for compiled in (tmp_path / "store").rglob("*.so"):
        compiled.unlink()
    execute(sys.executable, "-m", "venv", "--without-pip", tmp_path / "venv", check=True)
    for name in (platform["bin"], "kubectl_complete-lws"):
        (tmp_path / "venv/bin" / name).symlink_to(tmp_path / "store" / name)
    assert_works(tmp_path / "venv/bin", tmp_path)
