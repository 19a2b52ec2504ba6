import random
from itertools import pairwise

import jsonpatch
import pytest

from kubectl_lws import api
from kubectl_lws.diff.fields import same
from kubectl_lws.model.revision.fields import restarting_values
from tests.model.edits import NEUTRAL, RESTARTING, base, edited
from tests.support import config_map, gpus, hpa, make_set, of_kind, pair, pools, rendered, role, text

SIDE = {"strategy": "side-by-side"}
SUBGROUPS = {"group": {"subGroupPolicy": {"subGroupSize": 2}}}


def report(old, new):
    return api.diff(text(old) if old else "", text(new) if new else "")


@pytest.mark.parametrize(
    ("old", "new", "impact", "replaced", "words"),
    [
        pytest.param(
            pair(), make_set(role("decode", 2), role("prefill", 2)), "none", 0, "no change", id="lws#1067"
        ),
        (pair(), pair(max_surge=2), "config", 0, "no pod is touched"),
        pytest.param(pair(), pair(partition=1), "config", 0, "no pod is touched", id="rbg#150"),
        (pair(), pair(image="b", partition="100%"), "config", 0, "the pin holds the new template back"),
        (pair(**SIDE), pair(image="b", partition="100%", **SIDE), "config", 0, "the pin holds the new"),
        (pair(), pair(3, 2), "scale", 0, "scales prefill from 2 to 3 groups; no pod restarts"),
        (pair(), pair(spec={"slices": 2}), "scale", 0, "decode from 2 to 4 groups"),
        (pair(), pair(0, 0), "scale", 0, "serving stops"),
        (
            pair(8, 4, each={"container": gpus(8)}),
            pair(8, 4, "b", each={"container": gpus(8)}),
            "rollout",
            12,
            "replaces 12 groups, 96 GPUs",
        ),
        pytest.param(
            pair(),
            make_set(role("prefill", 2, "b"), role("decode", 2)),
            "rollout",
            4,
            "decode restarts because it shares prefill's revision",
            id="aibrix#2041",
        ),
        (pair(spec={"slices": 3}), pair(image="b", spec={"slices": 3}), "rollout", 12, "replaces 12 groups"),
        (pair(8, 4), pair(8, 4, "b", partition="75%"), "rollout", 3, "replaces 3 groups"),
        (pair(8, 4, partition="75%"), pair(8, 4), "rollout", 9, "the pin releases"),
        (pair(8, 4, partition="75%", **SIDE), pair(8, 4, **SIDE), "rollout", 9, "the pin releases"),
        (pair(), pair(**SIDE), "rollout", 4, "the strategy changes to side-by-side"),
        (
            pair(),
            pair(restart=2),
            "rollout",
            4,
            "replaces 4 groups; kubectl-lws/restart changes; 2 start-ups",
        ),
        (
            pair(),
            make_set(role("prefill", 2), role("decode", 2), role("encode")),
            "rollout",
            4,
            "with other roles than before",
        ),
        (pair(size=2, **SIDE), pair(size=2, each=SUBGROUPS, **SIDE), "rollout", 4, "replaces 4 groups"),
        (
            pair(size=2),
            pair(size=2, each=SUBGROUPS),
            "forbidden",
            0,
            "immutable, so it cannot change in place; set the strategy to side-by-side",
        ),
        (pair(), pair(size=2), "forbidden", 0, "to or from 1"),
        (pair(**SIDE), pair(partition=1, **SIDE), "forbidden", 0, "would only shrink the fleet"),
        (pair(1, 4), pair(1, 4, "b", partition="50%"), "forbidden", 0, "nearest pin"),
        (None, pair(), "create", 0, "creates 4 groups"),
        (pair(), None, "delete", 0, "deletes 4 groups"),
    ],
)
def test_impact(old, new, impact, replaced, words):
    (entry,) = report(old, new)["sets"]
    assert (entry["impact"], entry["groupsReplaced"]) == (impact, replaced)
    assert words in entry["summary"]


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        pytest.param(pair(size=4), pair(size=2, partition=1), "needs LWS v0.11.0 or later", id="lws#963"),
        (pair(1, 1), pair(1, 1, "b", max_surge=0), "downtime"),
        (pair(lockstep="none"), pair(image="b", lockstep="none"), "no router pairs by revision"),
        (pair(), pair(None), "resets its replicas"),
    ],
)
def test_warnings(old, new, words):
    warnings = report(old, new)["sets"][0]["warnings"]
    assert warnings
    assert all(words in warning for warning in warnings)


def test_each_patch_turns_the_old_object_into_the_new():
    edits, patched = [*NEUTRAL.values(), *RESTARTING.values()], 0
    for seed in range(60):
        rng = random.Random(seed)
        values = (
            [
                rng.choice((1, True, 0, False, "1", [1], {"a/b~": 1}, {"a/b~": True}))
                for _ in range(rng.randint(0, 5))
            ]
            for _ in "ab"
        )
        sides = [
            [dset, {**config_map(), "data": {"list": value}}]
            for dset, value in zip((base(), edited(rng.choice(edits))), values, strict=True)
        ]
        old, new = (
            {
                (o["kind"], o["metadata"].get("namespace", ""), o["metadata"]["name"]): o
                for o in rendered(*side)
            }
            for side in sides
        )
        for change in api.diff(text(*sides[0]), text(*sides[1]))["changes"]:
            key = change["kind"], change["namespace"], change["name"]
            old[key] = jsonpatch.apply_patch(old.get(key, {}), change["patch"])
            patched += 1
        assert same({key: obj for key, obj in old.items() if obj}, new), seed
    assert patched > 100


def pooled(*others, **replicas):
    return make_set(role("decode", subRoles=pools(**replicas)), *others)


@pytest.mark.parametrize(
    ("new", "impact", "replaced", "short"),
    [
        (pooled(a=2, b=5), "rollout", 2, True),
        (pooled(a=4, c=2), "rollout", 2, False),
        (pooled(a=4, b=5), "scale", 0, False),
        (pooled(a=4), "scale", 0, False),
    ],
)
def test_a_move_between_pools_is_a_restart(new, impact, replaced, short):
    (entry,) = report(pooled(a=4, b=2), new)["sets"]
    assert (entry["impact"], entry["groupsReplaced"]) == (impact, replaced)
    assert ("moves 2 groups between the pools of decode" in entry["summary"]) == bool(replaced)
    assert any("short of up to 2 groups" in warning for warning in entry["warnings"]) == short


@pytest.mark.parametrize(
    ("new", "warnings"),
    [
        (
            make_set(role("prefill")),
            ["the set loses decode. That is downtime unless prefill can serve alone"],
        ),
        (make_set(role("prefill"), role("generate", 4)), []),
        (pooled(role("prefill"), a=2), []),
    ],
)
def test_a_role_that_goes_with_no_successor_gets_a_warning(new, warnings):
    assert report(pooled(role("prefill"), a=2, b=2), new)["sets"][0]["warnings"] == warnings


def test_a_fix_is_said_once_for_all_roles():
    summary = report(pair(size=4), pair(size=4, each=SUBGROUPS))["sets"][0]["summary"]
    assert (summary.count("is immutable"), summary.count("side-by-side")) == (2, 1)


@pytest.mark.parametrize(
    ("old", "new", "downtime"),
    [
        (pair(None, 10), pair(None, 0), True),
        (pair(), pair(0, 0), True),
        (pair(), pair(name="renamed"), True),
        (pair(namespace="a"), pair(namespace="b"), True),
        (pair(), None, True),
        (pair(0, 0), None, False),
        (pair(0, 0), pair(), False),
        (pooled(a=2, b=2), pooled(a=2, b=0), False),
        (pair(), make_set(role("decode", 2)), False),
    ],
)
def test_downtime_is_any_time_in_which_the_set_serves_nothing(old, new, downtime):
    assert any(entry["downtime"] for entry in report(old, new)["sets"]) == downtime


@pytest.mark.parametrize(
    ("new", "impact", "words"),
    [
        ([pair(None), hpa(fewest=2, most=3)], "scale", "may remove up to 2 groups of prefill: its maximum"),
        ([pair(None), hpa(fewest=4)], "scale", "may add up to 2 groups of prefill: its minimum becomes 4"),
        ([pair(None), hpa(most=9)], "config", "the maximum of prefill becomes 9, from 5"),
        (
            [pair(None), hpa(fewest=0)],
            "config",
            "may now shrink to 0 groups, at which the set serves nothing",
        ),
        ([pair(None)], "config", "prefill loses its autoscaler"),
        (
            [pair(None, image="b"), hpa()],
            "rollout",
            "the counts assume prefill at its autoscaler's minimum of 2",
        ),
        ([], "delete", "the counts assume prefill"),
    ],
)
def test_an_external_role(new, impact, words):
    (entry,) = api.diff(text(pair(None), hpa()), text(*new))["sets"]
    assert (entry["impact"], words in entry["summary"]) == (impact, True), entry["summary"]


@pytest.mark.parametrize(
    "option",
    [
        {"min_ready": "2m"},
        {"failure_limit": "none"},
        {"on_failure": "rollback"},
        {"checks": "[{name: smoke, http: {url: 'http://gateway/health'}}]"},
        {"steps": "50%,pause=5m"},
    ],
)
def test_an_option_that_only_steers_the_driver_touches_no_pod(option):
    result, name = report(pair(), pair(**option)), next(iter(option)).replace("_", "-")
    (entry,) = result["sets"]
    assert (entry["impact"], entry["summary"]) == ("config", f"no pod is touched; changes only {name}")
    assert (entry["settings"], result["changes"]) == ([name], [])


def test_another_spelling_of_an_option_is_no_change():
    new = pair(min_ready="60s", on_failure="hold", strategy="partition")
    assert report(pair(min_ready="1m"), new)["sets"][0]["impact"] == "none"


def varied(rng):
    """A set whose pod templates are written the same each time, while all around them varies."""

    def some(**choices):
        return {name: rng.choice(values) for name, values in choices.items() if rng.random() < 0.25}

    marks = {
        "scheduling.volcano.sh/queue-name": ["a", "b"],
        "volcano.sh/preemptable": ["true"],
        "leaderworkerset.sigs.k8s.io/exclusive-topology": ["rack"],
    }
    placement = {"type": "ExclusiveTopology", "topology": "rack"}
    spec = some(startupPolicy=["LeaderReady"], placementPolicy=[placement], networkConfig=[{}])
    metadata = {"annotations": some(**marks), "labels": some(team=["a", "b"])}
    options = some(max_surge=[1, 2], min_ready=["1m"], lockstep=["none"], restart=["a"], spec=[{"slices": 2}])
    return pair(rng.randint(1, 3), size=2, each={"spec": spec, "metadata": metadata}, **options)


@pytest.mark.parametrize("gang", ["none", "volcano", "kubernetes"])
def test_a_change_that_lws_would_restart_pods_for_is_never_called_harmless(gang):
    def templates(dset):
        return {
            lws["metadata"]["name"]: restarting_values(lws["spec"], lws["metadata"].get("annotations", {}))
            for lws in of_kind(rendered(dset, gang=gang))
        }

    rng = random.Random(gang)
    sets = [dset for _ in range(40) if not api.validate(text(dset := varied(rng)), options={"gang": gang})]
    harmless = 0
    for old, new in pairwise(sets):
        (entry,) = api.diff(text(old), text(new), options={"gang": gang})["sets"]
        before, after = templates(old), templates(new)
        restarts = any(before[name] != after[name] for name in before.keys() & after.keys())
        assert (entry["impact"] in ("rollout", "forbidden")) == restarts, (old, new, entry["summary"])
        harmless += not restarts
    assert 0 < harmless < len(sets) - 1
