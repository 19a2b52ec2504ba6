import pytest

from tests.diff.cases import VLLM, plain
from tests.support import config_map, execute, gpus, make_set, need, pair, role, write


@pytest.fixture
def diff(lws, tmp_path):
    def call(old, new, *flags):
        sides = (
            write(tmp_path / f"{name}.yaml", *side if isinstance(side, list) else [side])
            for name, side in (("old", old), ("new", new))
        )
        return lws("diff", *sides, *flags)

    return call


def with_env(*pairs, **fields):
    return make_set(
        role("decode", 2, container={"env": [{"name": k, "value": v} for k, v in pairs], **fields})
    )


def test_the_impact_leads_and_lists_are_matched_by_name(diff):
    old = with_env(("A", "1"), ("B", "2"), args=["--a", "one\ntwo\nthree\n"])
    new = with_env(("NEW", "0"), ("A", "1"), ("B", "3"), args=["--a", "one\n2\nthree\n"])
    result = diff(old, new)
    headline, _, _, title, revision, *lines = result.out.splitlines()
    assert (result.code, title) == (1, "~ LeaderWorkerSet llm-0-decode")
    assert headline.startswith("llm: rollout: replaces 2 groups")
    assert revision.startswith("    revision: ")
    path = "workerTemplate.spec.containers[server]"
    assert lines == [
        *(f"    {path}.args:", "      one", "  -   two", "  +   2", "      three"),
        *(f"    {path}.env[B].value: 2 -> 3", f'  + {path}.env[NEW]: {{"name": "NEW", "value": "0"}}'),
    ]


@pytest.mark.parametrize("strategy", ["partition", "side-by-side"])
def test_slices_and_podgroups_are_folded(diff, strategy):
    old, new = (
        pair(100, 100, size=size, gang="volcano", spec={"slices": 5}, strategy=strategy) for size in (2, 4)
    )
    lines = diff(old, new).out.splitlines()
    assert len(lines) < 25
    assert sum(line.startswith(("+ 500 PodGroups of", "- 500 PodGroups of")) for line in lines) == 4
    assert sum(line.startswith("~ 5 LeaderWorkerSets of") for line in lines) == 2
    assert lines.count("    size: 2 -> 4") == 2


def test_the_unified_diff_applies_to_the_old_render(diff, lws, tmp_path):
    need("git")
    patch = diff(with_env(("A", "1")), with_env(("A", "2")), "-o", "unified").out
    target = tmp_path / "LeaderWorkerSet/llm-0-decode"
    target.parent.mkdir()
    target.write_text(lws("render", "-f", "old.yaml").out)
    execute("git", "apply", "-", stdin=patch, cwd=tmp_path, check=True)
    assert target.read_text() == lws("render", "-f", "new.yaml").out


def test_users_text_cannot_steer_a_terminal_or_leave_its_code_block(diff):
    hostile = "\x1b[2J\n````\n<img src=x> @everyone"
    sides = [with_env(("A", "1")), config_map("a|b<i>")], [with_env(("A", hostile))]
    for writer in ("terminal", "unified", "markdown"):
        assert "\x1b" not in diff(*sides, "-o", writer).out
    page = diff(*sides, "-o", "markdown").out
    before, inside, after = page.split("`````")
    assert "| llm | **rollout** | replaces 2 groups" in before
    assert "<img" in inside
    assert "<img" not in before + after


def test_markdown_fits_a_comment(diff):
    sets = 100
    old, new = (
        [make_set(role("a", 1 + n % 15, f"{image * 400}:{n}"), name=f"set-{n}") for n in range(sets)]
        for image in "aé"
    )
    page = diff(old, new, "-o", "markdown").out
    assert len(page.encode()) < 65_536
    assert page.count("<details>") == page.count("</details>") > 0
    assert f"**Changes to {sets} sets: {sets} rollout." in page
    assert "too long to show" in page


@pytest.mark.parametrize("writer", ["terminal", "unified", "markdown"])
def test_secrets_are_hidden(diff, writer):
    old, new = (
        {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "s"}, "stringData": {"token": value}}
        for value in ("first", "second")
    )
    shown = diff(old, new, "-o", writer).out
    assert "(hidden, new)" in shown
    assert "first" not in shown
    assert "second" not in shown


def test_colour_only_when_asked_for_in_a_pipe(diff):
    assert "\x1b" not in diff(pair(), pair(3)).out
    assert "\x1b[33m~ LeaderWorkerSet" in diff(pair(), pair(3), "--color", "always").out


@pytest.mark.parametrize(
    ("new", "gates", "code"),
    [
        (pair(), None, 0),
        (pair(3), None, 1),
        (pair(3), "rollout,downtime,delete,forbidden", 0),
        (pair(image="b"), "rollout", 1),
        (pair(image="b"), "downtime", 0),
        (pair(image="b", max_unavailable=2), "downtime", 1),
        (config_map(), "delete", 1),
        (pair(size=2), "forbidden", 1),
        (pair(), "restart", 2),
    ],
)
def test_exit_codes(diff, new, gates, code):
    assert diff(pair(), new, *(("--fail-on", gates) if gates else ())).code == code


def test_every_format_shows_where_the_gates_fall_and_what_they_add(diff):
    checks = "[{name: smoke, count: 3, interval: 1m, http: {url: 'http://gateway/health'}}]"
    old, new = (pair(4, 4, image, steps="25%,pause=10m", min_ready="1m", checks=checks) for image in "ab")
    for writer in ("terminal", "unified", "markdown"):
        shown = diff(old, new, "-o", writer).out
        assert "checks at 25% and the end; min-ready 1m on 4 start-ups; pauses of 10m; they add" in shown
    gates = diff(old, new, "-o", "json").json()["sets"][0]["gates"]
    assert [stop["at"] for stop in gates["stops"]] == ["25%", "end"]
    assert "gates" not in diff(old, pair(5, 4, "a", min_ready="1m", checks=checks)).out


def test_a_warning_about_the_new_input_reaches_the_pull_request(diff):
    new = pair()
    new["metadata"]["annotations"]["disaggregatedset.x-k8s.io/auto-compute-domain"] = "true"
    assert "ComputeDomain" in diff(pair(), new, "-o", "markdown").out
    assert "ComputeDomain" in diff(pair(), new, "-o", "json").json()["notes"][0]


def test_args_are_a_sequence_and_texts_go_by_line(diff):
    old, new = (with_env(args=[*first, "--b", "2", "--c", "3"]) for first in ([], ["--a", "1"]))
    assert diff(old, new).out.splitlines()[-3:] == ["  +   --a", "  +   1", "      --b"]
    checks = "- name: smoke\n  count: {}\n  interval: 1m\n  http:\n    url: http://gateway/health\n"
    shown = diff(pair(checks=checks.format(3)), pair(checks=checks.format(4))).out
    assert [line.split() for line in shown.splitlines() if "count" in line] == [
        ["-", "count:", "3"],
        ["+", "count:", "4"],
    ]
    assert "gateway" not in shown


def test_a_value_is_never_shown_as_changing_into_itself(diff):
    old, new = ([plain(container=gpus(n)), {**config_map(), "spec": {"port": n}}] for n in (8, "8"))
    shown = diff(old, new).out
    assert "gpu" not in shown
    assert 'spec.port: 8 -> "8"' in shown


def test_thirty_sets_with_one_change_make_a_short_comment(diff):
    each = {"container": {**VLLM, **gpus(8)}}
    old, new = (
        [pair(image=image, each=each, name=f"set-{n}") for n in range(30)] for image in ("a:1", "a:2")
    )
    page = diff([*old, pair(name="gone")], new, "-o", "markdown").out
    visible = page.partition("<details>")[0].splitlines()
    assert visible[2].startswith("**Changes to 31 sets: 30 rollout, 1 delete. Replaces 120 groups, 960 GPUs.")
    assert [row.split("**")[1] for row in visible if row.startswith("| ") and "**" in row] == [
        "delete",
        "rollout",
    ]
    assert len(visible) < 15
    assert len(page.splitlines()) < 60
    assert page.count("a:1 -> a:2") == 2


@pytest.mark.parametrize("writer", ["terminal", "unified", "markdown", "json"])
def test_every_format_shows_advice_and_the_peak_load(diff, writer):
    old, new = (pair(10, 2, image, steps="10%,pause") for image in ("model:1", "model"))
    result = diff(old, new, "-o", writer, "--fail-on", "downtime")
    assert result.code == 0
    for name in ("unpinned-image", "uneven-load"):
        assert f"advice[{name}]" in result.err
        assert writer == "terminal" or name in result.out
    if writer == "json":
        assert result.json()["sets"][0]["peakLoad"]["role"] == "decode"
    else:
        assert "times the usual on a decode group" in result.out
