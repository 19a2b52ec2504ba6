"""Configurations of llm-d's router."""

from tests.support import config_map, text

LEADERS = "disaggregatedset.x-k8s.io/name=llm,leaderworkerset.sigs.k8s.io/worker-index=0"


def screener(scope=LEADERS, **gating):
    gating = {"mode": "max-role", **(gating or {"requiredRoles": ["prefill", "decode"]})}
    parameters = {"scope": {"labelSelector": scope}, "revisionGating": gating}
    return {"type": "disaggregatedset-rollout-screener", "parameters": parameters}


def router_config(*plugins, handler="disagg-profile-handler"):
    plugins = [{"type": handler}, *plugins]
    return {"apiVersion": "llm-d.ai/v1alpha1", "kind": "EndpointPickerConfig", "plugins": plugins}


def router(*plugins, **settings):
    return config_map("router", **{"pd.yaml": text(router_config(*plugins, **settings))})
