"""`check`, and the queries that `apply` tries first, against a real Prometheus."""

import json

from tests.cluster.client import until
from tests.cluster.plane import free_port
from tests.cluster.sets import version
from tests.cluster.web import Prometheus, Server, vllm_metrics
from tests.support import revision_of

REQUESTS = 'count(vllm:time_to_first_token_seconds_count{revision="$(%s)"})'
RATIO = f"{REQUESTS % 'REVISION'} / {REQUESTS % 'STABLE_REVISION'}"


def test_a_mistake_in_a_check_shows_before_any_canary(lab):
    prometheus = lab.cleanup.enter_context(Prometheus(lab.folder, lambda: vllm_metrics(lab)))
    hook = lab.cleanup.enter_context(Server())

    def query(name, text=RATIO, url=prometheus.url, most=1.2):
        return {"name": name, "prometheus": {"url": url, "query": text, "max": most}}

    def release(*checks):
        return lab.file(version("b", checks=json.dumps(checks)))

    good = query("ratio"), {"name": "hook", "http": {"url": hook.url}}
    doubtful = (
        query("label", RATIO.replace("revision=", "rev=")),
        query("port", url=f"http://127.0.0.1:{free_port()}"),
        query("bound", most=0.5),
    )
    lab.lws("check", "-f", release(*good)).refused("has no Ready pod", code=1)
    lab.given(version("a"))
    running = revision_of(*lab.placed([version("a")]))
    passed = until(lambda: (result := lab.lws("check", "-f", release(*good))).code == 0 and result)
    assert passed.out.splitlines()[:2] == [
        "llm: check ratio passed: 1 is within max 1.2",
        "    " + RATIO.replace("$(REVISION)", running).replace("$(STABLE_REVISION)", running),
    ]
    assert set(hook.steps()) == {"check"}
    failed = lab.lws("check", "-f", release(*doubtful))
    assert failed.code == 1
    for words in (
        "label has no result: the query returns no data",
        "cannot be reached",
        "1 is above max 0.5",
    ):
        assert words in failed.out

    heard, generations = len(hook.heard), lab.generations()
    broken = release(*good, *doubtful, query("typo", "sum(up) by revision"))
    for flags in ((), ("--dry-run",)):
        lab.lws("apply", "-f", broken, *flags).refused("check typo cannot work", "parse error")
    assert (len(hook.heard), lab.generations()) == (heard, generations)
    driver = lab.spawn("apply", "-f", release(*good, *doubtful))
    driver.says("warning: llm: check label has no result on the running revision")
    driver.says("warning: llm: check port has no result on the running revision")
    driver.says("warning: llm: check bound fails even on the running revision")
    driver.says("waiting for")
