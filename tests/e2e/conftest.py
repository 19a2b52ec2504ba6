"""E2E_KUBECONFIG names a cluster with LWS whose pods really run, such as kind. Each test makes a namespace
there, and deletes it. E2E_IMAGE is a busybox that its nodes can pull, and E2E_DRIVER_IMAGE a build of
argo/Dockerfile."""

import os
import secrets
import subprocess

import pytest

from tests.cluster.client import Client, path_of
from tests.cluster.judge import Judge
from tests.cluster.lab import Command
from tests.support import environment, execute, load, need, write


class Namespace:
    def __init__(self, client, kubeconfig, folder):
        self.name, self.client, self.folder = f"e2e-{secrets.token_hex(4)}", client, folder
        view = ("kubectl", "config", "view", "--minify", "--flatten")
        [config] = load(execute(*view, check=True, KUBECONFIG=kubeconfig).out)
        config["contexts"][0]["context"]["namespace"] = self.name
        self.kubeconfig = write(folder / "kubeconfig", config)
        client.must("POST", path_of("namespaces"), {"metadata": {"name": self.name}})
        self.judge = Judge(client, self.name, lambda pod: pod["spec"]["containers"][0]["env"][-1]["value"])
        self.commands = []

    def placed(self, objects):
        return objects

    def run(self, *command, stdin=""):
        return execute(*command, stdin=stdin, check=True, KUBECONFIG=self.kubeconfig).out

    def start(self, dset):
        path = write(self.folder / f"{len(self.commands)}.yaml", dset)
        self.commands.append(Command(["apply", "-f", path], self.folder, self.kubeconfig))
        return self.commands[-1]

    def given(self, dset):
        self.start(dset).succeeds(600)
        self.judge.start()

    def close(self):
        self.judge.closed.set()
        for command in self.commands:
            command.process.kill()
            command.process.wait()
        self.client.must("DELETE", path_of("namespaces", name=self.name))


@pytest.fixture
def namespace(tmp_path):
    if not (kubeconfig := os.environ.get("E2E_KUBECONFIG")):
        pytest.skip("needs E2E_KUBECONFIG, the kubeconfig of a cluster whose pods really run")
    need("kubectl")
    # Through kubectl's proxy, so that the tests' own client needs to know no credentials.
    command = ["kubectl", "proxy", "--address=127.0.0.1", "--port=0"]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, text=True, env=environment(KUBECONFIG=kubeconfig)
    ) as proxy:
        try:
            client = Client(f"http://{proxy.stdout.readline().split()[-1]}", None, None)
            made = Namespace(client, kubeconfig, tmp_path)
            yield made
            made.close()
        finally:
            proxy.kill()
