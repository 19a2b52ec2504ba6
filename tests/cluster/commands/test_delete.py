import pytest

from tests.cluster.client import until
from tests.support import config_map, hpa, names, pair, text

KINDS = ("leaderworkersets", "podgroups", "configmaps", "leases", "horizontalpodautoscalers")


def everything(lab):
    return {kind: sorted(names(lab.items(kind))) for kind in KINDS}


@pytest.mark.usefixtures("gang_policy")
def test_it_removes_what_was_made_for_the_set_and_nothing_else(lab):
    lab.apply(pair(1, 1, name="other", gang="volcano"), config_map())
    look_alike = lab.render(pair(1, 1, spec={"slices": 2}))[-1]
    del look_alike["metadata"]["labels"]["app.kubernetes.io/managed-by"]
    lab.kubectl("apply", "-f", "-", stdin=text(look_alike))
    before = everything(lab)
    old, new = (pair(None, 2, image, gang="volcano", strategy="side-by-side") for image in ("a", "bad"))
    lab.apply(old, hpa())
    driver = lab.start(new, hpa())
    driver.says("ImagePullBackOff")
    rolling = everything(lab)
    planned = lab.lws("delete", "llm", "--dry-run=client").out.splitlines()
    assert everything(lab) == rolling
    deleted = lab.spawn("delete", "-f", lab.file(new, hpa(), config_map())).succeeds().out.splitlines()
    assert planned == [f"{line} (dry run)" for line in deleted]
    assert driver.result().code == 1
    assert everything(lab) == {**before, "horizontalpodautoscalers": ["llm-prefill"]}
    assert "behavior" not in lab.get("horizontalpodautoscalers", "llm-prefill")["spec"]
    assert sorted(names(lab.items("pods"))) == ["llm-1-decode-0", "other-0-decode-0", "other-0-prefill-0"]
    lab.lws("delete", "other", "llm").refused("there is no set llm", code=1)
    assert lab.lws("delete", "llm", "--ignore-not-found").code == 0
    lab.spawn("delete", "other", "--wait=false").succeeds()
    until(lambda: names(lab.items()) == ["llm-1-decode"])
