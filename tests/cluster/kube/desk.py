"""A user's machine: kubeconfig files, and the same request made by the real kubectl and by us."""

import json
import os
import subprocess
import sys

from kubectl_lws.cluster.kube.connection import Connection
from kubectl_lws.cluster.kube.flags import ConfigFlags
from tests.support import need

EXEC_API = "client.authentication.k8s.io/v1"
_PLUGIN = """
import json, os, pathlib, sys, time
folder = pathlib.Path(__file__).parent
with open(folder / "runs", "a") as runs:
    seen = {"info": json.loads(os.environ["KUBERNETES_EXEC_INFO"]), "args": sys.argv[1:]}
    print(json.dumps({**seen, "env": os.environ.get("TEAM"), "cwd": os.getcwd()}), file=runs)
run = len((folder / "runs").read_text().splitlines())
status = {"token": f"run-{run}"}
%s
print(json.dumps({"apiVersion": seen["info"]["apiVersion"], "kind": "ExecCredential", "status": status}))
"""


def kubeconfig(cluster, user, name="test", **context):
    return {
        "current-context": name,
        "clusters": [{"name": name, "cluster": cluster}],
        "users": [{"name": name, "user": user}],
        "contexts": [{"name": name, "context": {"cluster": name, "user": name, **context}}],
    }


class Desk:
    def __init__(self, folder, authority, server, plain):
        self.folder, self.authority, self.server, self.plain = folder, authority, server, plain
        self.said = []

    def cluster(self, prefix=""):
        return {"server": self.server.url + prefix, "certificate-authority": str(self.authority.file)}

    def write(self, name, content):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(content if isinstance(content, str) else json.dumps(content))
        return path

    def configure(self, user=None, cluster=None, **context):
        user = {"token": "secret"} if user is None else user
        return self.write("config", kubeconfig(cluster or self.cluster(), user, **context))

    def plugin(self, code="", **settings):
        """A user with an exec plugin. `code` sees `run`, which counts from 1, and may change `status`."""
        self.write("bin/plugin", f"#!{sys.executable} -S{_PLUGIN % code}").chmod(0o755)
        return {
            "exec": {"apiVersion": EXEC_API, "command": "bin/plugin", "interactiveMode": "Never", **settings}
        }

    def runs(self):
        path = self.folder / "bin/runs"
        return list(map(json.loads, path.read_text().splitlines())) if path.exists() else []

    def connect(self, say=None, **flags):
        return Connection(ConfigFlags(**flags), say or self.said.append)

    def send(self, connection):
        """The request as a server saw it."""
        path = f"/api/v1/namespaces/{connection.namespace}/configmaps"
        seen = self._seen(lambda: connection.send("POST", path, b"{}", "application/json", 60))
        return next(iter(seen), None)

    def ours(self, **flags):
        return self.send(self.connect(**flags))

    def kubectl(self, **flags):
        """As `ours`, or None if kubectl refuses. When it has no server it guesses one: here, /guess."""
        need("kubectl")
        given = ConfigFlags(**flags)
        names = {"kubeconfig": given.kubeconfig, "context": given.context}
        names |= {"as": given.as_user, "as-uid": given.as_uid}
        command = [
            *("kubectl", "create", "configmap", "probe"),
            *(f"--{name}={value}" for name, value in names.items() if value),
            *(f"--as-group={group}" for group in given.as_groups),
        ]
        environment = {**os.environ, "KUBERNETES_MASTER": f"{self.plain.url}/guess"}
        seen = self._seen(
            lambda: subprocess.run(command, env=environment, input=b"", capture_output=True, timeout=120)
        )
        # Google Cloud's kubectl first asks for the server's version, to pick a binary that matches.
        return next((request for request in seen if not request.path.endswith("/version")), None)

    def _seen(self, act):
        self.server.requests.clear()
        self.plain.requests.clear()
        act()
        return self.server.requests + self.plain.requests
