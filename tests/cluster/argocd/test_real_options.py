"""`pre-pull` and `disruption-budget` on the real Argo CD, with auto-sync, prune and self-heal on."""

import pytest

from tests.cluster.argocd.real import TWO_WAYS, assert_only, needs_argocd
from tests.cluster.client import until
from tests.cluster.pulls import hold_pulls, pulls
from tests.support import names, pair

pytestmark = needs_argocd
BOTH = {"pre_pull": "true", "disruption_budget": "true"}


@pytest.mark.parametrize("driver", [None, "background"], ids=["hook", "background"])
def test_old_groups_wait_for_the_pull_and_the_budgets_come_and_go(at_once, driver):
    def story(lab, app, strategy):
        def version(image, **options):
            return pair(4, 2, image, strategy=strategy, max_surge=0, max_unavailable=1, **options)

        app.settles(version("a", **BOTH))
        assert names(lab.items("poddisruptionbudgets")) == ["llm-decode", "llm-prefill"]
        lab.judge.start()

        app.commit(version("bad", failure_limit=1, **BOTH))
        until(lambda: "not found" in str(app.status()), lambda: f"the failed pull in {app.status()}", 120)
        app.settles(version("a", **BOTH))
        assert (lab.judge.started(), lab.judge.removed, pulls(lab)) == ([], [], [])

        release = hold_pulls(lab)
        app.commit(version("b", **BOTH))
        [held] = until(lambda: pulls(lab), "a pull", 120)
        until(lambda: "pulling on" in app.messages(), lambda: f"the pull in {app.messages()}")
        # Argo CD has seen the pod by now, and has not pruned it.
        assert [pod["metadata"]["uid"] for pod in pulls(lab)] == [held["metadata"]["uid"]]
        lab.judge.assert_only("a", prefill=4, decode=2)
        release()
        app.becomes("Healthy")
        assert_only(lab, "b")
        assert not pulls(lab)

        lab.judge.start()
        app.settles(version("b"))
        until(lambda: not lab.items("poddisruptionbudgets"), "the budgets to be pruned")
        assert not lab.judge.started()

    at_once(story, [{**way, "parameters": {"driver": driver}} for way in TWO_WAYS])
