"""Charts on the command line and in the plugin, with the real Helm 3 and 4, and a real chart repository."""

import base64
import os
import shutil
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.charts import chart_files, chart_yaml, write_files
from tests.support import execute, load, names, need, of_kind, pair, rendered, text, write

LOGIN = {"username": "reader", "password": "s3cret"}


@pytest.fixture(params=[3, 4], ids=["helm3", "helm4"])
def helm(request, lws, monkeypatch, tmp_path):
    """Puts that Helm first on PATH, with a home of its own."""
    program = "helm" if request.param == 4 else os.environ.get("HELM3") or "helm3"
    need(program)
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/helm").symlink_to(shutil.which(program))
    monkeypatch.setenv("PATH", f"{tmp_path / 'bin'}{os.pathsep}{os.environ['PATH']}")
    for kind in ("DATA", "CACHE", "CONFIG"):
        monkeypatch.setenv(f"HELM_{kind}_HOME", str(tmp_path / "home" / kind))
    write_files(tmp_path, chart_files())


class Files(SimpleHTTPRequestHandler):
    def do_GET(self):
        token = base64.b64encode(":".join(LOGIN.values()).encode()).decode()
        if self.server.private and self.headers["Authorization"] != f"Basic {token}":
            self.send_error(401)
        else:
            super().do_GET()

    def log_message(self, *arguments):
        pass


@pytest.fixture
def repository(helm, tmp_path):
    """Serves the chart. `app` depends on it and on a local chart, with a Chart.lock and no charts/."""
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Files, directory=tmp_path / "served")) as server:
        server.private, server.url = False, f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.02]).start()
        try:
            dependencies = [
                {"name": "llm", "version": ">=0.1.0", "repository": server.url},
                {"name": "common", "version": "0.1.0", "repository": "file://../common"},
            ]
            files = {
                "app/Chart.yaml": chart_yaml("app", dependencies=dependencies),
                "app/values.yaml": "llm: {decode: 3}\n",
                "common/Chart.yaml": chart_yaml("common", type="library"),
            }
            write_files(tmp_path, files)
            for command in ("package chart -d served", "repo index served", "dependency update app"):
                execute("helm", *command.split(), cwd=tmp_path, check=True)
            shutil.rmtree(tmp_path / "app/charts")
            shutil.rmtree(tmp_path / "home", ignore_errors=True)
            yield server
        finally:
            server.shutdown()


def test_values_files_then_set_then_the_release(helm, lws, tmp_path):
    write_files(tmp_path, {"a,b.yaml": "image: model:b\ndecode: 5\n", "c.yaml": "decode: 6\n"})
    assert load(lws("render", "-f", "chart").out) == rendered(pair(namespace="default"))
    flags = ("--values", "a,b.yaml", "--values", "c.yaml", "--release-name", "chat", "-n", "serving")
    wanted = pair(2, 6, "model:b", name="chat", namespace="serving")
    assert load(lws("render", "-f", "chart", *flags).out) == rendered(wanted)
    (plan,) = lws("plan", "-f", "chart", *flags, "--set", "decode=7", "-o", "json").json()["sets"]
    assert plan["steps"][-1]["roles"]["decode"]["new"] == 7
    lws("validate", "-f", "chart", "--set", "image=").refused("helm failed", "give an image")
    lws("validate", "-f", "chart", "--set", "decode=-1").refused("<helm template chart>:", "replicas")


def test_the_chart_flags_are_never_ignored(lws, repo, tmp_path):
    write(tmp_path / "set.yaml", pair())
    lws("render", "-f", "set.yaml", "--values", "set.yaml").refused("the input has none")
    lws("diff", "set.yaml", "set.yaml", "--set", "a=b").refused("the input has none")
    lws("diff", "--staged", "--release-name", "a").refused("the repository has none")


def test_a_chart_for_a_cluster_needs_its_namespace(lws, tmp_path):
    write_files(tmp_path, chart_files())
    lws("diff", "--live", "-f", "chart").refused("give -n")


def test_a_locked_dependency_is_fetched_and_the_chart_is_left_alone(repository, lws, tmp_path, monkeypatch):
    # A newer version, which the lock must keep out.
    write_files(tmp_path, {"chart/values.yaml": "image: model:new\n"})
    for command in ("package chart --version 0.2.0 -d served", "repo index served"):
        execute("helm", *command.split(), cwd=tmp_path, check=True)
    assert load(lws("render", "-f", "app").out) == rendered(pair(2, 3, name="app", namespace="default"))
    monkeypatch.chdir(tmp_path / "app")
    settings = {"ARGOCD_APP_NAME": "prod", "ARGOCD_APP_SOURCE_PATH": "app", "KUBECTL_LWS_IMAGE": "i:1"}
    for name, value in {**settings, "ARGOCD_APP_NAMESPACE": "serving"}.items():
        monkeypatch.setenv(name, value)
    assert names(of_kind(load(lws("argocd", "generate").out))) == ["prod-0-prefill", "prod-0-decode"]
    assert sorted(os.listdir()) == ["Chart.lock", "Chart.yaml", "values.yaml"]
    assert not (tmp_path / "home").exists()


def test_a_private_repository_takes_the_credentials_of_helm_repo_add(repository, lws, tmp_path):
    repository.private = True
    lws("render", "-f", "app").refused("401")
    entries = [{"name": "ours", "url": f"{repository.url}/", **LOGIN}]
    write_files(tmp_path, {"home/CONFIG/repositories.yaml": text({"repositories": entries})})
    assert len(of_kind(load(lws("render", "-f", "app").out))) == 2


def test_git_reads_a_set_that_comes_from_a_dependency(repository, repo, lws):
    repo.commit({".gitignore": "/bin\n/home\n/served\n/chart\n"})
    repo.stage({"app/values.yaml": "llm: {decode: 4}\n"})
    assert lws("hook", "diff").out.startswith("default/app (app): scale: scales decode from 3 to 4 groups")
