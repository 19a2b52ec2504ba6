"""The cluster that a pod runs in, reached as its service account."""

import os
from pathlib import Path
from typing import NamedTuple

from kubectl_lws.objects import Obj

SERVICE_ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")


class InClusterConfig(NamedTuple):
    """`cluster` and `user` have the fields of a kubeconfig's entries."""

    cluster: Obj
    user: Obj
    namespace: str


def in_cluster_config() -> InClusterConfig | None:
    host, port = os.environ.get("KUBERNETES_SERVICE_HOST"), os.environ.get("KUBERNETES_SERVICE_PORT")
    token, namespace = SERVICE_ACCOUNT / "token", SERVICE_ACCOUNT / "namespace"
    if not (host and port and token.is_file()):
        return None
    return InClusterConfig(
        cluster={
            "server": f"https://[{host}]:{port}" if ":" in host else f"https://{host}:{port}",
            "certificate-authority": str(SERVICE_ACCOUNT / "ca.crt"),
        },
        user={"tokenFile": str(token)},
        namespace=os.environ.get("POD_NAMESPACE")
        or (namespace.read_text().strip() if namespace.is_file() else ""),
    )
