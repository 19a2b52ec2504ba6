"""Reaching a real API server."""

import json
import sys

from kubectl_lws.cluster.kube.connection import Connection
from kubectl_lws.cluster.kube.flags import ConfigFlags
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
    monkeypatch.setattr("kubernetes.config.incluster_config.SERVICE_TOKEN_FILENAME", str(tmp_path / "token"))
    monkeypatch.setattr(
        "kubernetes.config.incluster_config.SERVICE_CERT_FILENAME", str(lab.plane.folder / "tls.crt")
    )
    monkeypatch.setenv("KUBECONFIG", "/nonexistent")
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "127.0.0.1")
    monkeypatch.setenv("KUBERNETES_SERVICE_PORT", lab.plane.server.rpartition(":")[2])
    connection = Connection(ConfigFlags())
    assert connection.send("GET", lab.path("pods"), None, "application/json", 30).status == 200
    assert connection.namespace == lab.namespace
