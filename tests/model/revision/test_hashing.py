"""What changes the revision and what does not. A failing golden test means that an upgrade would restart
users' fleets: change the code, never the expected values."""

import hashlib
import json
import random

import pytest

from kubectl_lws import api
from kubectl_lws.model.revision.hashing import canonical_form
from tests.model.edits import NEUTRAL, RESTARTING, base, edited
from tests.support import REVISION, ROOT, load, make_set, of_kind, pair, parsed, rendered, revision_of, role

GOLDEN = ROOT / "tests/model/golden"


def shuffled(value, rng):
    if isinstance(value, dict):
        return {key: shuffled(value[key], rng) for key in rng.sample(list(value), len(value))}
    return [shuffled(item, rng) for item in value] if isinstance(value, list) else value


def test_no_mix_of_neutral_edits_changes_it():
    wanted = revision_of(base())
    for seed in range(150):
        rng = random.Random(seed)
        chosen = rng.sample(list(NEUTRAL), rng.randint(1, 6))
        # Reversing the roles goes last, as the other edits look for the first role.
        dset = edited(
            *(NEUTRAL[name] for name in sorted(chosen, key=lambda name: name.startswith("role order")))
        )
        assert api.render(json.dumps(shuffled(dset, rng)))[0]["metadata"]["labels"][REVISION] == wanted, (
            chosen
        )


def test_each_restarting_edit_gives_a_revision_of_its_own():
    revisions = {revision_of(edited(edit)): name for name, edit in RESTARTING.items()}
    assert list(revisions.values()) == list(RESTARTING)
    assert revision_of(base()) not in revisions


def test_roles_share_a_revision_only_in_lockstep():
    def revisions(router_image):
        dset = make_set(
            role("prefill"), role("decode"), role("router", 1, router_image), lockstep="prefill,decode"
        )
        return [obj["metadata"]["labels"][REVISION] for obj in rendered(dset)]

    first, second = revisions("a"), revisions("b")
    assert first[0] == first[1] == second[0] == revision_of(pair())
    assert len({first[0], first[2], second[2]}) == 3


def test_what_a_gang_fills_in_may_be_written_out():
    assert revision_of(pair(gang="volcano")) == revision_of(
        pair(gang="volcano", each={"pod": {"schedulerName": "volcano"}})
    )
    specs = [
        [obj["spec"] for obj in of_kind(rendered(pair(gang=gang)))]
        for gang in ("kubernetes", "kubernetes-v1alpha2")
    ]
    assert specs[0] == specs[1]


def test_the_documented_form():
    form = (
        '{"roles":{"decode":{"leaderWorkerTemplate":{"workerTemplate":'
        '{"spec":{"containers":[{"image":"nginx:1.28","name":"server"}]}}}}}}'
    )
    dset = make_set(role("decode", 3, "nginx:1.28"))
    assert canonical_form(parsed(dset), parsed(dset).roles) == json.loads(form)
    assert revision_of(dset) == hashlib.sha256(form.encode()).hexdigest()[:8]
    assert (
        f"{form}\n```\n\nhas the revision `{revision_of(dset)}`"
        in (ROOT / "docs/compatibility.md").read_text()
    )


def test_the_table_of_defaults_is_frozen():
    table = json.loads((ROOT / "kubectl_lws/model/defaults.json").read_text())
    assert hashlib.sha256(json.dumps(table, sort_keys=True).encode()).hexdigest()[:16] == "19ead61866d71e88"


@pytest.mark.parametrize("name", ["plain", "placed-gangs", "side-by-side"])
def test_released_input_keeps_its_names_revision_and_templates(name):
    """lws#1016"""
    assert api.render((GOLDEN / f"{name}.yaml").read_text()) == load(
        (GOLDEN / f"{name}.rendered.yaml").read_text()
    )
