"""Credentials and transport, from the `kubernetes` client. Its typed models are left aside: they cost
seconds and gigabytes on a few thousand pods."""

import logging
import os
import threading
import warnings
from pathlib import Path
from typing import Any

import urllib3
from kubernetes.client.configuration import Configuration
from kubernetes.client.rest import RESTClientObject
from kubernetes.config import incluster_config, kube_config

from kubectl_lws import keys
from kubectl_lws.cluster.kube.flags import ConfigFlags
from kubectl_lws.errors import ClusterError
from kubectl_lws.text import shorten
from kubectl_lws.version import VERSION

_CONNECT_SECONDS = 10
_CONNECTIONS = 64


class Unreachable(Exception):
    """The request got no answer."""


class _Complaints(logging.Handler):
    """The client only logs a failed exec plugin, and then goes on without credentials."""

    def __init__(self) -> None:
        super().__init__(logging.ERROR)
        self.messages: list[str] = []

    def emit(self, record: logging.LogRecord) -> None:
        self.messages.append(record.getMessage())


class Connection:
    def __init__(self, flags: ConfigFlags) -> None:
        kubeconfig, context = flags.kubeconfig, flags.context
        self._path = kubeconfig or os.environ.get("KUBECONFIG") or os.path.expanduser("~/.kube/config")
        self._explicit, self._context = bool(kubeconfig or context), context
        self._lock = threading.Lock()
        self.namespace = "default"
        warnings.simplefilter("ignore", urllib3.exceptions.InsecureRequestWarning)
        self.reload()

    def reload(self) -> None:
        """Read the credentials again: a rollout can outlast a token or a certificate."""
        configuration: Any = Configuration()
        complaints = _Complaints()
        with self._lock:
            logging.root.addHandler(complaints)
            try:
                self._load(configuration)
                configuration.connection_pool_maxsize = _CONNECTIONS
                pool = RESTClientObject(configuration).pool_manager
            except ClusterError:
                raise
            except Exception as error:
                # A malformed file surfaces as whatever the client trips over first.
                complaints.messages.append(str(error))
            finally:
                logging.root.removeHandler(complaints)
            if complaints.messages:
                cause = shorten(" ".join(complaints.messages[0].split()), 400)
                raise ClusterError(f"cannot use {self._path}: {cause}; check --kubeconfig and --context")
            self._configuration, self._pool, self.host = (
                configuration,
                pool,
                str(configuration.host).rstrip("/"),
            )

    def _load(self, configuration: Any) -> None:
        client: Any = kube_config
        if any(map(os.path.exists, self._path.split(os.pathsep))):
            loader = client.KubeConfigLoader(
                client.KubeConfigMerger(self._path).config, self._context, config_base_path=None
            )
            loader.load_and_set(configuration)
            self.namespace = loader.current_context["context"].get("namespace") or "default"
        elif os.environ.get(incluster_config.SERVICE_HOST_ENV_NAME) and not self._explicit:
            client = incluster_config
            client.load_incluster_config(configuration)
            self.namespace = Path(client.SERVICE_TOKEN_FILENAME).with_name("namespace").read_text().strip()
        else:
            raise ClusterError(
                f"no cluster is configured, as {self._path} does not exist; set --kubeconfig or KUBECONFIG"
            )

    def send(
        self,
        method: str,
        path: str,
        body: bytes | None,
        content_type: str,
        seconds: float,
        *,
        stream: bool = False,
    ) -> urllib3.BaseHTTPResponse:
        headers = {
            "Accept": "application/json",
            "Content-Type": content_type,
            "User-Agent": f"{keys.TOOL}/{VERSION}",
        }
        with self._lock:
            for setting in self._configuration.auth_settings().values():
                if setting["value"]:
                    headers["Authorization"] = setting["value"].strip()
        timeout = urllib3.Timeout(connect=min(_CONNECT_SECONDS, seconds), read=seconds)
        try:
            return self._pool.urlopen(
                method,
                self.host + path,
                body=body,
                headers=headers,
                timeout=timeout,
                retries=False,
                redirect=False,
                preload_content=not stream,
            )
        except (urllib3.exceptions.HTTPError, OSError, ValueError) as error:
            raise Unreachable(str(error.__cause__ or error)) from None
