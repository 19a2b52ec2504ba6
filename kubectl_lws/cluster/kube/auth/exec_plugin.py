"""Runs a kubeconfig's exec plugin, such as `aws eks get-token`, by the ExecCredential protocol."""

import json
import os
import subprocess
import time
from base64 import b64encode
from collections.abc import Callable
from datetime import datetime
from math import inf

from kubectl_lws.cluster.kube.auth.credential import Credential, bearer
from kubectl_lws.cluster.kube.config.content import content_of
from kubectl_lws.errors import ClusterError
from kubectl_lws.objects import Obj, dig
from kubectl_lws.text import duration, one_line

# Without a terminal: when to say that we are waiting, and when to give up.
QUIET_SECONDS = 5.0
LIMIT_SECONDS = 180.0
# How long to use a credential that arrives expired. Our clock may be ahead, so let the server judge.
_GRACE_SECONDS = 10
_CLUSTER_FIELDS = (
    "server",
    "tls-server-name",
    "insecure-skip-tls-verify",
    "proxy-url",
    "disable-compression",
)


class _Failed(Exception):
    """Another run may succeed."""


class ExecPlugin:
    def __init__(self, config: Obj, cluster: Obj, say: Callable[[str], None]) -> None:
        self._config, self._cluster, self._say = config, cluster, say
        self._name = f"the exec plugin {config['command']}"

    def credential(self) -> Credential:
        try:
            return self._parse(self._run())
        except _Failed as failure:
            first = str(failure)
        time.sleep(0.5)
        try:
            credential = self._parse(self._run())
        except _Failed as failure:
            raise ClusterError(f"{self._name} {failure}; log in again, or check --context") from None
        self._say(f"warning: {self._name} worked on a second try; at first it {first}")
        return credential

    def _run(self) -> bytes:
        mode = self._config.get("interactiveMode")
        interactive = mode != "Never" and os.isatty(0)
        if mode == "Always" and not interactive:
            raise ClusterError(f"{self._name} has interactiveMode Always; run this with a terminal as stdin")
        environment = {
            **os.environ,
            **{item.get("name", ""): item.get("value", "") for item in self._config.get("env", ())},
            "KUBERNETES_EXEC_INFO": json.dumps(self._request(interactive)),
        }
        try:
            process = subprocess.Popen(
                [self._config["command"], *self._config.get("args", ())],
                env=environment,
                stdin=None if interactive else subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=None if interactive else subprocess.PIPE,
            )
        except (OSError, ValueError) as error:
            fix = (
                " ".join(self._config.get("installHint", "").split()) or "install it, or check the kubeconfig"
            )
            raise ClusterError(
                f"cannot run {self._name}: {getattr(error, 'strerror', error)}; {fix}"
            ) from None
        with process:
            try:
                return self._output_of(process, inf if interactive else LIMIT_SECONDS)
            finally:
                process.kill()

    def _output_of(self, process: subprocess.Popen[bytes], limit: float) -> bytes:
        """A quick failure's stderr goes into the error. A slow run's is shown as it comes, since it may
        be asking the user to open a page."""
        started, shown, announced = time.monotonic(), 0, False
        while True:
            exited = process.poll() is not None
            try:
                output, messages = process.communicate(timeout=1 if announced else QUIET_SECONDS)
                break
            except subprocess.TimeoutExpired as waiting:
                if exited:
                    # Something that the plugin started, such as a browser, keeps its pipes open.
                    output, messages = waiting.stdout or b"", waiting.stderr or b""
                    break
                # On a terminal the plugin speaks for itself, and may be showing a prompt.
                if not announced and process.stderr:
                    self._say(f"waiting for {self._name}")
                self._relay((waiting.stderr or b"")[shown:])
                shown, announced = len(waiting.stderr or b""), True
            if time.monotonic() - started > limit:
                raise ClusterError(f"{self._name} gave no answer in {duration(limit)}; log in again")
        rest = (messages or b"")[shown:]
        if process.returncode:
            said = one_line(rest.decode(errors="replace"), 400)
            raise _Failed(f"failed with exit code {process.returncode}{f': {said}' if said else ''}")
        self._relay(rest)
        return output

    def _relay(self, messages: bytes) -> None:
        for line in messages.decode(errors="replace").splitlines():
            self._say(line)

    def _request(self, interactive: bool) -> Obj:
        spec: Obj = {"interactive": interactive}
        if self._config.get("provideClusterInfo"):
            info = {key: self._cluster[key] for key in _CLUSTER_FIELDS if key in self._cluster}
            if authority := content_of(self._cluster, "certificate-authority"):
                info["certificate-authority-data"] = b64encode(authority).decode()
            extensions = {e.get("name"): e.get("extension") for e in self._cluster.get("extensions", ())}
            spec["cluster"] = {**info, "config": extensions.get("client.authentication.k8s.io/exec")}
        return {"apiVersion": self._config["apiVersion"], "kind": "ExecCredential", "spec": spec}

    def _parse(self, output: bytes) -> Credential:
        """No message quotes the output, which may hold a secret."""
        try:
            answer = json.loads(output)
        except ValueError:
            raise _Failed("printed no JSON") from None
        if dig(answer, "apiVersion") != self._config["apiVersion"]:
            raise _Failed(f"printed no ExecCredential of {self._config['apiVersion']}")

        def status(field: str) -> str:
            value = dig(answer, "status", field)
            return value if isinstance(value, str) else ""

        certificate, key = status("clientCertificateData"), status("clientKeyData")
        if bool(certificate) != bool(key) or not (certificate or status("token").strip()):
            raise _Failed("gave neither a token nor a certificate with its key")
        try:
            stamp = status("expirationTimestamp")
            expiry = datetime.fromisoformat(stamp).timestamp() if stamp else inf
        except (ValueError, OverflowError):
            raise _Failed("gave an expirationTimestamp that is not a time") from None
        return Credential(
            authorization=bearer(status("token")),
            key_pair=f"{certificate}\n{key}".encode() if certificate else b"",
            renew_at=expiry if expiry > time.time() else time.time() + _GRACE_SECONDS,
        )
