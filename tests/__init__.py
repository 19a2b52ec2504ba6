import pytest

# Before these are imported, so that a failed assert in them shows its values.
pytest.register_assert_rewrite(
    "tests.support",
    "tests.cluster.lab",
    "tests.cluster.judge",
    "tests.cluster.skew",
    "tests.rollout.harness",
    "tests.rollout.seeded",
)
