"""`import -f`, and what its set renders."""

import json
import random

import pytest

from tests.importing.fleets import IMPORTED, edited, lws_autoscaler, plain
from tests.support import (
    REVISION,
    ROOT,
    config_map,
    load,
    names,
    of_kind,
    parsed,
    rendered,
    rolling,
    text,
    write,
)

FLEET = [plain("vllm-p", 4, app="prefill"), plain("llm-decode", 2, size=2, app="decode")]


@pytest.fixture
def imported(lws):
    def call(stream, *flags):
        stream = stream if isinstance(stream, str | bytes) else text(*stream)
        result = lws("import", "-f", "-", "--name", "llm", *flags, stdin=stream)
        assert result.code == 0, result.err
        return result.out

    return call


def templates(objects):
    return {obj["metadata"]["name"]: obj["spec"]["leaderWorkerTemplate"] for obj in of_kind(objects)}


def pod_labels(lws):
    return lws["spec"]["leaderWorkerTemplate"]["workerTemplate"]["metadata"]["labels"]


def test_the_annotation_is_frozen(imported):
    (dset, _) = load(imported((ROOT / "examples/plain.yaml").read_text()))
    wanted = "from=LeaderWorkerSet hash=da9a6944 lws=prefill:prefill,decode:decode"
    assert dset["metadata"]["annotations"][IMPORTED] == wanted


@pytest.mark.parametrize("strategy", ["auto", "side-by-side"])
def test_it_renders_the_same_lws_until_a_pod_changes(imported, strategy):
    stream = imported(FLEET, "--role", "prefill=vllm-p")
    assert [role["name"] for role in load(stream)[0]["spec"]["roles"]] == ["prefill", "decode"]
    for change in ({}, {"replicas": {"prefill": 9}}, {"max_surge": 2}):
        assert templates(rendered(*edited(stream, strategy=strategy, **change))) == templates(FLEET)
    sliced = templates(rendered(*edited(stream, strategy=strategy, slices=2)))
    assert (len(sliced), {name: sliced[name] for name in names(FLEET)}) == (4, templates(FLEET))

    following = rendered(*edited(stream, "b", strategy=strategy))
    revision = following[0]["metadata"]["labels"][REVISION]
    renamed = [f"llm-0-{revision}-{role}" for role in ("prefill", "decode")]
    assert names(following) == (names(FLEET) if strategy == "auto" else renamed)
    assert [(pod_labels(obj)["app"], pod_labels(obj)[REVISION]) for obj in following] == [
        ("prefill", revision),
        ("decode", revision),
    ]


@pytest.mark.parametrize("key", ["app", "disaggregatedset.x-k8s.io/role"])
def test_a_label_that_other_sets_overwrite_is_part_of_the_revision(imported, key):
    (dset,) = load(imported(FLEET))
    before = rendered(dset)[0]["metadata"]["labels"][REVISION]
    pod_labels(dset["spec"]["roles"][0])[key] = "other"
    assert rendered(dset)[0]["metadata"]["labels"][REVISION] != before


def test_pods_that_have_a_revision_label_keep_it_as_their_revision(imported, lws):
    fleet = json.loads(json.dumps(FLEET))
    pod_labels(fleet[0])[REVISION] = "v1"
    lws("import", "-f", "-", "--name", "llm", stdin=text(*fleet)).refused("in all templates", "<stdin>:")
    pod_labels(fleet[1])[REVISION] = "v1"
    objects = rendered(*load(imported(fleet)))
    assert templates(objects) == templates(fleet)
    assert {obj["metadata"]["labels"][REVISION] for obj in objects} == {"v1"}


def test_an_lws_with_an_autoscaler_is_external_and_the_autoscaler_follows_it(imported, lws):
    scaler = lws_autoscaler("vllm-p")
    stream = imported([*FLEET, scaler])
    dset, kept = load(stream)
    assert (kept, dset["spec"]["roles"][0]["scaling"]) == (scaler, {"mode": "External"})
    assert lws("validate", "--strict", "-f", "-", stdin=stream).code == 0
    first, _, same = rendered(dset, kept)
    assert ("replicas" in first["spec"], same) == (False, scaler)
    first, _, moved = rendered(*edited(stream, "b", strategy="side-by-side"))
    assert moved["spec"]["scaleTargetRef"]["name"] == first["metadata"]["name"] != "vllm-p"


@pytest.mark.parametrize(("strategy", "warns"), [("auto", False), ("side-by-side", True)])
def test_a_service_is_warned_only_if_a_rollout_would_take_its_pods_away(imported, lws, strategy, warns):
    def service(name, selector):
        return {
            "apiVersion": "v1",
            "kind": "Service",
            "metadata": {"name": name},
            "spec": {"selector": selector},
        }

    services = service("a", {"app": "prefill"}), service("b", {"leaderworkerset.sigs.k8s.io/name": "vllm-p"})
    stream = text(*edited(imported([*FLEET, *services]), strategy=strategy))
    warnings = [
        line for line in lws("validate", "-f", "-", stdin=stream).err.splitlines() if "warning:" in line
    ]
    assert ["the pods of vllm-p by that name" in line for line in warnings] == [True] * warns


WRITTEN = """\
# 1 licence

# 2 about the settings
kind: ConfigMap
apiVersion: v1
metadata: {name: settings}
data:   {b: "1", a: on-ish}
--- # 3 on a separator
# 4 above the first role
kind: LeaderWorkerSet # 5 beside a field that goes
apiVersion: leaderworkerset.x-k8s.io/v1
spec:
  replicas: 2 # 6
  leaderWorkerTemplate:
    workerTemplate:
      spec:
        containers:
        - name: server
          image: &image a
          args:
          - | # 7
            run # no comment

            # nor is this
          - "two
            lines # none"
          volumeMounts: [{name: x, mountPath: *image}]
# 8 at the margin
metadata:
  # 9 above the name
  name: p
  annotations:
    kubectl.kubernetes.io/last-applied-configuration: |
      {"not": "# a comment"}
    team: x # 10
status: {} # 11
---
# 12 a document of comments
---
apiVersion: leaderworkerset.x-k8s.io/v1
kind: LeaderWorkerSet
metadata: {name: d, labels: {team: y}} # 13
spec:
  replicas: 2
  leaderWorkerTemplate:
    workerTemplate:
      spec:
        containers:
        - {name: server, image: &image b, args: [*image, 0644, 1234e567x]}
# 14 at the end"""


def numbered(stream):
    return [int(word) for line in stream.split("# ")[1:] if (word := line.split()[0]).isdigit()]


def test_comments_order_and_spelling_survive(imported):
    stream = imported(WRITTEN.replace("0644", '"0644"').replace("team: y", 'team: "y"'))
    assert numbered(stream) == [*range(1, 12), 13, 14, 12]
    assert stream.startswith(WRITTEN[: WRITTEN.index("---")])
    settings, dset = load(stream)
    first, second = dset["spec"]["roles"]
    assert (list(first), list(settings["data"])) == (["name", "spec", "metadata"], ["b", "a"])
    assert (first["metadata"], second["metadata"]) == (
        {"annotations": {"team": "x"}},
        {"labels": {"team": "y"}},
    )
    assert templates(rendered(dset)) == templates(load(WRITTEN.replace("0644", '"0644"')))
    assert "a comment" not in stream
    assert "mountPath: *image}]" in stream


def test_an_anchor_on_a_field_that_goes_is_written_out(imported):
    stream = text(plain("p")).replace("  name: p", "  name: &name p # 1").replace("app: p", "app: *name # 2")
    result = imported(stream)
    assert (templates(rendered(*load(result))), numbered(result)) == (templates([plain("p")]), [1, 2])


@pytest.mark.parametrize(
    "save",
    [
        lambda stream: "\ufeff" + stream.replace("\n", "\r\n"),
        lambda stream: stream.encode("utf-16"),
        lambda stream: f"---\n{stream}...\n---\n",
        lambda stream: "".join(json.dumps(obj, indent=2) for obj in load(stream)),
        lambda stream: json.dumps({"apiVersion": "v1", "kind": "List", "items": load(stream)}),
        lambda stream: text({"apiVersion": "v1", "kind": "List", "items": load(stream)}),
        lambda stream: "\n---\n".join(f"{json.dumps(obj)} # flow" for obj in load(stream)),
        lambda stream: "".join(line if line == "---\n" else f"  {line}" for line in stream.splitlines(True)),
    ],
)
def test_a_file_as_people_save_it_gives_the_same_objects(imported, save):
    stream = text(config_map(a="é"), *FLEET, lws_autoscaler("vllm-p"))
    assert load(imported(save(stream))) == load(imported(stream))


def test_a_comment_on_any_line_survives(imported):
    draw, clean = random.Random(16), text(*FLEET, lws_autoscaler("vllm-p"))
    for _ in range(30):
        lines = clean.splitlines()
        for number, index in enumerate(draw.sample(range(len(lines)), 12)):
            lines[index] += draw.choice([" ", "\n", "\n\n    ", "\n" + " " * 12]) + f"# {number} x"
        stream = imported("\n".join(lines))
        assert (sorted(numbered(stream)), load(stream)) == ([*range(12)], load(imported(clean))), lines


@pytest.mark.parametrize(
    ("objects", "flags", "words"),
    [
        ([config_map()], (), "there is no LeaderWorkerSet"),
        (FLEET, ("--role", "prefill=vllm-q"), "did you mean vllm-p"),
        (FLEET, ("--role", "prefill"), "ROLE=LWS"),
        (FLEET, ("--role", "Pre=vllm-p"), "not a DNS label"),
        (FLEET, ("--role", "a=vllm-p", "--role", "b=vllm-p"), "two roles"),
        (FLEET, ("--role", "decode=vllm-p"), "two workloads would be the role decode"),
        (FLEET, ("--context", "prod"), "without a cluster"),
        (FLEET, ("-l", "a=b"), "give one of"),
        ([plain("p"), {**plain("d"), "kind": "Leaderworkerset"}], (), "unknown kind Leaderworkerset"),
        ([plain("p"), plain("p")], (), "duplicate LWS p"),
        ([plain("p"), plain("d", metadata={"namespace": "x"})], (), "another namespace"),
        ([plain("p"), plain("d", 0)], ("--role", "d=d"), "<stdin>:17:1: error: spec.replicas: replicas is 0"),
        ([plain("p", "two")], (), "spec.replicas: expected a whole number"),
        ([{**plain("p"), "spec": None}], (), "expected a mapping"),
        ([{**plain("p"), "metadata": None}], (), "needs the name"),
    ],
)
def test_bad_input_is_refused(lws, objects, flags, words):
    lws("import", "-f", "-", "--name", "llm", *flags, stdin=text(*objects)).refused(words)


@pytest.mark.parametrize(
    "value",
    [
        "",
        "from=Job hash=00000000 lws=a:b",
        "from=LeaderWorkerSet hash=00000000",
        "from=LeaderWorkerSet hash=00000000 lws=a:x,b:x",
    ],
)
def test_a_damaged_annotation_is_refused(lws, imported, tmp_path, value):
    file = write(tmp_path / "set.yaml", *edited(imported(FLEET), imported=value))
    lws("render", "-f", file).refused("set.yaml:6:5", "restore it from git")


@pytest.mark.parametrize(
    ("written", "budgets"),
    [({}, (0, 1)), (rolling(maxSurge=1), (1, 1)), (rolling(maxSurge=1, maxUnavailable=0), (1, 0))],
)
def test_one_group_keeps_the_budgets_that_lws_gave_it(lws, written, budgets):
    stream = text(plain("p", 1, spec=written)).replace("replicas: 1", "replicas: 1 # stays here")
    result = lws("import", "-f", "-", "--name", "llm", stdin=stream)
    (obj,) = rendered(*load(result.out))
    found = obj["spec"]["rolloutStrategy"]["rollingUpdateConfiguration"]
    assert (found["maxSurge"], found["maxUnavailable"]) == budgets
    assert ("each release stops serving" in result.err) == (not written)
    assert "replicas: 1 # stays here" in result.out


def test_an_autoscaled_role_keeps_them_for_when_it_has_one_group(imported):
    dset, _ = load(imported([plain("p", 3), lws_autoscaler("p", fewest=1)]))
    assert parsed(dset).roles[0].budget(1) == (0, 1)


def test_a_parked_lws_stays_as_it_is_unless_all_are(lws, imported):
    parked = plain("p", 0)
    result = lws("import", "-f", "-", "--name", "llm", stdin=text(parked, plain("d")))
    assert "the LWS p has 0 replicas, so it is left out" in result.err
    kept, dset = load(result.out)
    assert (kept, [role["name"] for role in dset["spec"]["roles"]]) == (parked, ["d"])
    assert len(load(imported([parked, plain("d", 0)]))) == 1
