"""Advice in `apply`."""

from tests.cluster.room import account
from tests.cluster.sets import version
from tests.model.routers import router, screener
from tests.support import text


def test_a_dry_run_sees_the_router_in_the_cluster_unless_the_input_replaces_it(lab):
    def dry_run(*objects, **options):
        result = lab.lws("apply", "--dry-run", "-o", "json", "-f", lab.file(*objects), **options)
        assert result.code == 0, result.err
        return [(each["name"], each["place"]) for each in result.json()["advice"]], result.err

    lab.kubectl("apply", "-f", "-", stdin=text(router()))
    assert dry_run(version("m:a"))[0] == [("no-screener", "<ConfigMap router>")]
    assert dry_run(version("m:a"), router(screener()))[0] == []
    advice, said = dry_run(version("m:a"), kubeconfig=account(lab, version("m:a"), optional=False))
    assert (advice, "is not checked" in said) == ([], True)


def test_apply_gives_advice_and_goes_on(lab):
    assert "advice[no-drain]" in lab.apply(version("vllm/vllm-openai:v0.28.0", prefill=1)).err
