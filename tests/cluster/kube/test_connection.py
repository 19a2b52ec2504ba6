"""Reaching a real API server."""

import json
import sys

from kubectl_lws.cluster.kube.connection import Connection
from kubectl_lws.cluster.kube.flags import ConfigFlags
from tests.cluster.kube.desk import kubeconfig
from tests.cluster.kube.servers import Gateway
from tests.cluster.plane import free_port
from tests.support import BIN, execute, names, pair


def assert_one_line(result, words):
    result.refused(words, code=1)
    assert len(result.err.splitlines()) == 1


def test_no_cluster(lab):
    assert_one_line(
        lab.lws("apply", "-f", lab.file(pair()), kubeconfig="/nonexistent"), "no cluster is configured"
    )
    down = lab.plane.write_kubeconfig("down", {"token": "x"}, server=f"https://127.0.0.1:{free_port()}")
    assert_one_line(lab.lws("apply", "-f", lab.file(pair()), kubeconfig=down), "cannot reach the cluster")
    assert_one_line(lab.lws("status", "--context", "other"), "check --kubeconfig and --context")
    lab.lws("diff", "--live", "-f", lab.file(pair()), kubeconfig=down).refused("cannot reach the cluster")


def test_contexts_and_exec_credentials(lab, tmp_path):
    credential = {
        "apiVersion": "client.authentication.k8s.io/v1",
        "kind": "ExecCredential",
        "status": {"token": lab.plane.token},
    }
    plugin = {
        "apiVersion": credential["apiVersion"],
        "command": sys.executable,
        "args": ["-c", f"print({json.dumps(credential)!r})"],
    }
    config = json.loads(lab.kubeconfig.read_text())
    config["users"] += [
        {"name": "exec", "user": {"exec": plugin}},
        {"name": "broken", "user": {"exec": {**plugin, "args": ["-c", "exit('please log in')"]}}},
    ]
    config["contexts"] += [
        {"name": user, "context": {"cluster": "test", "user": user, "namespace": lab.namespace}}
        for user in ("exec", "broken")
    ]
    (tmp_path / "config").write_text(json.dumps(config))
    command = (BIN / "kubectl-lws", "--kubeconfig", tmp_path / "config", "--context")
    execute(*command, "exec", "apply", "-f", lab.file(pair(1, 1)), check=True)
    assert names(lab.items()) == ["llm-0-decode", "llm-0-prefill"]
    assert_one_line(execute(*command, "broken", "status"), "please log in")


def test_in_cluster_config(lab, tmp_path, monkeypatch):
    (tmp_path / "token").write_text(lab.plane.token)
    (tmp_path / "namespace").write_text(lab.namespace)
    (tmp_path / "ca.crt").symlink_to(lab.plane.folder / "tls.crt")
    monkeypatch.setattr("kubectl_lws.cluster.kube.config.target.SERVICE_ACCOUNT", tmp_path)
    monkeypatch.delenv("POD_NAMESPACE", raising=False)
    monkeypatch.setenv("KUBECONFIG", "/nonexistent")
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "127.0.0.1")
    monkeypatch.setenv("KUBERNETES_SERVICE_PORT", lab.plane.server.rpartition(":")[2])
    connection = Connection(ConfigFlags())
    assert connection.send("GET", lab.path("pods"), None, "application/json", 30).status == 200
    assert connection.namespace == lab.namespace


def test_writes_go_out_as_the_impersonated_user_and_are_announced(lab):
    lab.kubectl("create", "role", "all", "--verb=*", "--resource=*.*")
    lab.kubectl("create", "rolebinding", "all", "--role=all", "--group=release")
    path = lab.file(pair(1, 1))
    assert_one_line(lab.lws("apply", "-f", path, "--as", "ada"), "no permission")
    assert lab.items() == []
    flags = ("--as=ada", "--as-group", "other", "--as-group", "release", "--as-uid", "7")
    line = f"Writing to context test at {lab.plane.server} as ada in other and release"
    assert lab.spawn(*flags, "apply", "-f", path).succeeds().err.splitlines()[0] == line
    assert "Writing" not in lab.lws("apply", "-f", path, "--dry-run").err
    lab.apply(pair(1, 1, "b"))
    user = {"token": lab.plane.token, "as": "ada", "as-groups": ["other", "release"]}
    in_file = lab.plane.write_kubeconfig("impersonating", user, lab.namespace)
    assert lab.spawn("rollout", "undo", "llm", kubeconfig=in_file).succeeds().err.count(line) == 1
    words = ("__complete", "lws", "--as", "CN=ada", "status")
    assert execute("kubectl", *words, "", KUBECONFIG=lab.kubeconfig).out.split() == [":4"]
    assert execute("kubectl", *words, "--as-group=release", "", KUBECONFIG=lab.kubeconfig).out == "llm\n:4\n"


def test_a_rollout_through_socks(lab, tmp_path):
    with Gateway("socks5", int(lab.plane.server.rpartition(":")[2])) as gateway:
        cluster = {
            "server": lab.plane.server.replace("//", "//ada:hunter2@"),
            "certificate-authority": str(lab.plane.folder / "tls.crt"),
            "proxy-url": gateway.url,
        }
        config = kubeconfig(cluster, {"token": lab.plane.token}, "far", namespace=lab.namespace)
        (tmp_path / "config").write_text(json.dumps(config))
        result = lab.start(pair(1, 1), kubeconfig=tmp_path / "config").succeeds()
    assert gateway.tunnels
    assert f"Writing to context far at {lab.plane.server}\n" in result.err
    assert "hunter2" not in result.err
