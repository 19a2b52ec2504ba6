import pytest

# Before these are imported, so that a failed assert in them shows its values.
pytest.register_assert_rewrite(
    "tests.support",
    "tests.cluster.argocd.background",
    "tests.cluster.argocd.hook",
    "tests.cluster.argocd.real",
    "tests.cluster.client",
    "tests.cluster.kube.servers",
    "tests.cluster.lab",
    "tests.cluster.judge",
    "tests.cluster.skew",
    "tests.cluster.takeover",
    "tests.rollout.harness",
    "tests.rollout.seeded",
    "tests.rollout.world",
)
