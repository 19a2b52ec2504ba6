"""The gcp auth-provider of older GKE kubeconfigs. The `kubernetes` client renews its token."""

from typing import Any

from kubernetes.client.configuration import Configuration
from kubernetes.config import kube_config

from kubectl_lws.errors import ClusterError
from kubectl_lws.objects import Obj
from kubectl_lws.text import one_line


def gcp_token(provider: Obj) -> str:
    """The client keeps the token and its expiry in `provider`."""
    client: Any = kube_config
    config = {
        "contexts": [{"name": "only", "context": {"cluster": "only", "user": "only"}}],
        "clusters": [{"name": "only", "cluster": {}}],
        "users": [{"name": "only", "user": {"auth-provider": provider}}],
    }
    try:
        client.KubeConfigLoader(config, active_context="only").load_and_set(Configuration())
        return str(provider["config"]["access-token"])
    except Exception as error:
        # A refusal surfaces as whatever the client trips over first.
        cause = one_line(str(error), 400)
        raise ClusterError(f"the gcp auth-provider cannot renew its token: {cause}; log in again") from None
