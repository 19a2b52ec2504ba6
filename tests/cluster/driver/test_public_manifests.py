"""llm-d's own manifests, rolled by the real LWS manager."""

import pytest

from tests.support import SHARED, load, needs_shared, of_kind


@needs_shared
@pytest.mark.usefixtures("real_manager")
@pytest.mark.parametrize("strategy", ["auto", "side-by-side"])
@pytest.mark.parametrize("name", sorted(path.name for path in SHARED.glob("manifests/valid/llmd-*")))
def test_an_image_change_rolls_and_the_old_revision_serves_until_the_new_one_does(lab, name, strategy):
    objects = load((SHARED / "manifests/valid" / name).read_text())
    (dset,) = of_kind(objects, "DisaggregatedSet")
    if "Hash" in str(dset) and not lab.plane.has_hash:
        pytest.skip("this LWS has no groupIdentity")
    dset["metadata"].pop("namespace", None)
    dset["metadata"].setdefault("annotations", {})["kubectl-lws/strategy"] = strategy
    roles = {role["name"]: role["spec"] for role in dset["spec"]["roles"]}

    def with_image(image):
        for spec in roles.values():
            for field, template in spec["leaderWorkerTemplate"].items():
                if field in ("leaderTemplate", "workerTemplate"):
                    template["spec"]["containers"][0]["image"] = image
        return dset

    lab.given(with_image("a"))
    (plan,) = lab.lws("apply", "-f", lab.file(with_image("b")), "--dry-run", "-o", "json").json()["sets"]
    lab.apply(with_image("b"))
    lab.judge.assert_only("b", **{role: spec["replicas"] for role, spec in roles.items()})
    peaks = {
        role: max(sum(step["roles"][role][side] for side in ("old", "new")) for step in plan["steps"])
        for role in roles
    }
    lab.judge.assert_budgets(**{role: (int(not plan["downtime"]), peak) for role, peak in peaks.items()})
    lab.assert_rendered(dset)
    assert lab.lws("diff", "--live", "-f", lab.file(dset))[:2] == (0, "")
