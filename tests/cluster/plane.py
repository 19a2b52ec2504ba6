"""A real control plane on 127.0.0.1: etcd, kube-apiserver with RBAC, and kube-controller-manager.

LWS_MANAGER names a real LWS manager binary, and LWS_CRDS the folder of its CRDs. Without a manager, a
stand-in keeps the StatefulSets.
"""

import base64
import json
import os
import random
import secrets
import socket
import subprocess

from kubectl_lws import api
from tests.cluster import crds
from tests.cluster.client import Client, path_of, until
from tests.cluster.kubelet import Kubelet
from tests.cluster.stand_in import StandIn
from tests.support import environment, execute, pair, rendered

PROGRAMS = ("etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler", "kubectl", "openssl")
_CONTROLLERS = (
    "statefulset,deployment,replicaset,job,garbagecollector,namespace,serviceaccount,resourcequota,disruption"
)
# Go programs use less CPU with these, and several planes share a few cores.
_FRUGAL_GO = {"GOGC": 400, "GOMAXPROCS": 1}


def free_port():
    """Below the range that the kernel gives to outgoing connections, so that none takes it meanwhile."""
    while True:
        with socket.socket() as probe:
            try:
                probe.bind(("127.0.0.1", random.SystemRandom().randrange(10_000, 30_000)))
            except OSError:
                continue
            return probe.getsockname()[1]


class Processes:
    def __init__(self, folder):
        self.folder, self.running = folder, {}

    def start(self, name, *command, **env):
        with (self.folder / f"{name}.log").open("ab") as log:
            self.running[name] = subprocess.Popen(
                list(map(str, command)),
                cwd=self.folder,
                env=environment(**{**_FRUGAL_GO, **env}),
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )

    def kill(self, *names):
        for name in names or list(reversed(self.running)):
            process = self.running.pop(name)
            process.kill()
            process.wait()


class Plane:
    def __init__(self, folder, *, parallel=False, with_lws=True):
        """`parallel` is the MaxUnavailableStatefulSet feature gate."""
        self.folder, self.processes = folder, Processes(folder)
        self.manager = os.environ.get("LWS_MANAGER")
        self.gate, self.with_lws = f"MaxUnavailableStatefulSet={str(parallel).lower()}", with_lws
        self.server, self.token = f"https://127.0.0.1:{free_port()}", secrets.token_hex(16)
        # Where the API server sends what it proxies to a Service.
        self.service_port = free_port()
        self.client = Client(self.server, str(folder / "tls.crt"), self.token)
        self.kubeconfig = self.write_kubeconfig("kubeconfig", {"token": self.token})

    def __enter__(self):
        try:
            self._start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *exception):
        self.client.closed.set()
        self.processes.kill()

    def write_kubeconfig(self, name, user, namespace="default", server=None):
        cluster = (
            {"server": server}
            if server
            else {"server": self.server, "certificate-authority": str(self.folder / "tls.crt")}
        )
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "test",
            "clusters": [{"name": "test", "cluster": cluster}],
            "users": [{"name": "test", "user": user}],
            "contexts": [
                {"name": "test", "context": {"cluster": "test", "user": "test", "namespace": namespace}}
            ],
        }
        (self.folder / name).write_text(json.dumps(config))
        return self.folder / name

    def token_of(self, namespace, account):
        request = {"spec": {"expirationSeconds": 3600}}
        return self.client.must("POST", f"{path_of('serviceaccounts', namespace, account)}/token", request)[
            "status"
        ]["token"]

    def kubectl(self, *arguments, stdin="", check=True):
        return execute(
            "kubectl",
            "--cache-dir",
            self.folder / "cache",
            *arguments,
            stdin=stdin,
            check=check,
            KUBECONFIG=self.kubeconfig,
            **_FRUGAL_GO,
        )

    def define(self, *definitions):
        for crd in definitions:
            self.client.must("POST", "/apis/apiextensions.k8s.io/v1/customresourcedefinitions", crd)
        for spec in (crd["spec"] for crd in definitions):
            path, kind = f"/apis/{spec['group']}/{spec['versions'][0]['name']}", f"'{spec['names']['kind']}'"
            until(
                lambda path=path, kind=kind: kind in str(self.client.call("GET", path)), f"the CRD of {kind}"
            )

    def restart_api_server(self):
        self.processes.kill("apiserver")
        self._start_api_server()

    def _start(self):
        subject = ("-subj", "/CN=test", "-addext", "subjectAltName=IP:127.0.0.1")
        # An elliptic key makes each TLS handshake far cheaper for the server than RSA does.
        curve = ("-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:prime256v1")
        keys = (*curve, "-nodes", "-keyout", "tls.key", "-out", "tls.crt")
        execute("openssl", "req", "-x509", "-days", "2", *subject, *keys, cwd=self.folder, check=True)
        (self.folder / "tokens.csv").write_text(f"{self.token},admin,admin,system:masters\n")
        self.etcd, peer = (f"http://127.0.0.1:{free_port()}" for _ in range(2))
        self.processes.start(
            *("etcd", "etcd", "--data-dir=etcd", "--unsafe-no-fsync", f"--initial-cluster=default={peer}"),
            *(f"--listen-client-urls={self.etcd}", f"--advertise-client-urls={self.etcd}"),
            *(f"--listen-peer-urls={peer}", f"--initial-advertise-peer-urls={peer}"),
        )
        self._start_api_server()
        if not self.with_lws:
            return
        definitions = crds.definitions(stand_in=not self.manager)
        self.has_hash = "groupIdentity" in crds.lws_fields(definitions)
        self.define(*definitions.values())
        # After the CRDs, so that the garbage collector knows them from the start.
        self.processes.start(
            *(
                "controller-manager",
                "kube-controller-manager",
                f"--kubeconfig={self.kubeconfig}",
                "--secure-port=0",
            ),
            *("--bind-address=127.0.0.1", "--leader-elect=false", f"--controllers={_CONTROLLERS}"),
            *("--kube-api-qps=500", "--kube-api-burst=1000", f"--feature-gates={self.gate}"),
        )
        self.kubelet = Kubelet(self)
        if self.manager:
            self._start_manager()
        else:
            StandIn(self)

    def _start_api_server(self):
        self.processes.start(
            *(
                "apiserver",
                "kube-apiserver",
                f"--etcd-servers={self.etcd}",
                "--endpoint-reconciler-type=none",
            ),
            *(
                "--bind-address=127.0.0.1",
                "--advertise-address=127.0.0.1",
                f"--secure-port={self.server.rpartition(':')[2]}",
            ),
            *("--tls-cert-file=tls.crt", "--tls-private-key-file=tls.key", "--token-auth-file=tokens.csv"),
            *("--authorization-mode=RBAC", "--allow-privileged", "--service-cluster-ip-range=10.96.0.0/16"),
            *("--service-account-issuer=https://127.0.0.1", "--service-account-key-file=tls.crt"),
            *("--service-account-signing-key-file=tls.key", "--enable-admission-plugins=PodNodeSelector"),
            # No controller runs that would take the not-ready taint off a new node.
            "--disable-admission-plugins=ServiceAccount,TaintNodesByCondition",
            f"--feature-gates=MutatingAdmissionPolicy=true,{self.gate}",
            "--runtime-config=admissionregistration.k8s.io/v1beta1=true",
            # Counting objects for metrics costs CPU, and no test reads the counts.
            "--etcd-count-metric-poll-period=0",
            HTTP_PROXY=f"http://127.0.0.1:{self.service_port}",
            NO_PROXY="127.0.0.1",
        )
        until(lambda: self.client.call("GET", "/readyz")[0] == 200, f"the API server; see {self.folder}")

    def _start_manager(self):
        port = free_port()
        configuration = {
            "apiVersion": "config.lws.x-k8s.io/v1alpha1",
            "kind": "Configuration",
            "webhook": {"host": "127.0.0.1", "port": port, "certDir": str(self.folder)},
            "metrics": {"bindAddress": "0"},
            "health": {"healthProbeBindAddress": "0"},
            "leaderElection": {"leaderElect": False},
            "internalCertManagement": {"enable": False},
        }
        (self.folder / "manager.yaml").write_text(api.to_yaml([configuration]))
        self.processes.start(
            "manager",
            self.manager,
            "--config=manager.yaml",
            f"--kubeconfig={self.kubeconfig}",
            "--zap-log-level=info",
        )
        bundle = base64.b64encode((self.folder / "tls.crt").read_bytes()).decode()
        targets = (
            ("leaderworkerset.x-k8s.io", "leaderworkerset", ["CREATE", "UPDATE"]),
            ("", "pod", ["CREATE"]),
        )
        for kind, verb in (("Mutating", "mutate"), ("Validating", "validate")):
            webhooks = [
                {
                    "name": f"{resource}.{verb}.test",
                    "admissionReviewVersions": ["v1"],
                    "sideEffects": "None",
                    "timeoutSeconds": 30,
                    "rules": [
                        {
                            "apiGroups": [group],
                            "apiVersions": ["v1"],
                            "operations": operations,
                            "resources": [f"{resource}s"],
                        }
                    ],
                    "clientConfig": {
                        "caBundle": bundle,
                        "url": f"https://127.0.0.1:{port}/{verb}-{group.replace('.', '-')}-v1-{resource}",
                    },
                }
                for group, resource, operations in targets
            ]
            path = f"/apis/admissionregistration.k8s.io/v1/{kind.lower()}webhookconfigurations"
            self.client.must("POST", path, {"metadata": {"name": "lws"}, "webhooks": webhooks})
        probe = ("POST", path_of("leaderworkersets", "default") + "?dryRun=All", rendered(pair())[0])
        until(lambda: "networkConfig" in self.client.call(*probe)[1].get("spec", {}), "LWS's webhook")
