"""What docs/argocd.md tells a user to do, on the real Argo CD."""

import shlex
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

from tests.charts import chart_files, chart_yaml, write_files
from tests.cluster.argocd.real import needs_argocd
from tests.cluster.client import until
from tests.render.argocd import annotated
from tests.support import ROOT, blocks, execute, load, names, need

pytestmark = needs_argocd
MANUAL = ROOT / "docs/argocd.md"


def example(name, **options):
    (dset,) = load((ROOT / f"examples/{name}.yaml").read_text())
    return annotated(dset, {f"kubectl-lws/{key}": value for key, value in options.items()})


def test_a_first_rollout_with_every_patch_and_both_canaries(argocd, at_once):
    def story(lab, app):
        def updated():
            lab.judge.catch_up()
            return lab.judge.now.ready["prefill", "nginx:1.29"]

        small = example("small")
        app.settles(small)
        assert "small-lws-roll" in names(lab.items("jobs"))
        app.settles(example("small-next", partition="50%"))
        assert updated() == 2
        app.settles(small)
        assert updated() == 0
        app.commit(example("small-next", steps="50%,pause"))
        app.becomes("Suspended")
        assert updated() == 2
        (action,) = (block for block in blocks(MANUAL, "sh") if "run llm promote" in block)
        argocd.cli(*(app.name if word == "llm" else word for word in shlex.split(action)[1:]))
        app.becomes("Healthy")
        assert updated() == 4
        until(lambda: len(lab.items("jobs")) == 2, "the watcher")
        assert all("sidecar.istio.io/inject" in str(job["spec"]["template"]) for job in lab.items("jobs"))

    application, patches = blocks(MANUAL, "yaml")
    patch = f"{load(application)[0]['plugin']['parameters'][0]['string']}---\n{patches}"
    argocd.start_api_server()
    at_once(story, [{"server_side": side, "parameters": {"job_patch": patch}} for side in (False, True)])


def test_a_chart_with_a_lock_and_an_http_dependency(at_once, tmp_path):
    def story(lab, app):
        app.configure(release_name="llm")
        app.settles(**{name: (tmp_path / "app" / name).read_text() for name in ("Chart.yaml", "Chart.lock")})
        lab.judge.assert_only("model:a", prefill=2, decode=2)

    need("helm")
    files = partial(SimpleHTTPRequestHandler, directory=tmp_path / "served")
    with ThreadingHTTPServer(("127.0.0.1", 0), files) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        dependency = {
            "name": "llm",
            "version": "0.1.0",
            "repository": f"http://127.0.0.1:{server.server_port}",
        }
        write_files(
            tmp_path, {**chart_files(), "app/Chart.yaml": chart_yaml("app", dependencies=[dependency])}
        )
        for command in ("package chart -d served", "repo index served", "dependency update app"):
            execute("helm", *command.split(), cwd=tmp_path, check=True, HOME=tmp_path)
        at_once(story, [{"server_side": False}])
        server.shutdown()
