"""What pasting from a web page, a chat or an editor does to a manifest."""

import pytest

from kubectl_lws import api
from tests.manifests.support import HEAD, read
from tests.support import ROOT

SPACE = "the no-break space (U+00A0) here is text to YAML, not a space; replace each with a plain space"
TAB = "not valid YAML: a tab is used as indentation; indent with spaces, not tabs"
FENCE = "not valid YAML: this is a Markdown code fence; keep only the lines between the fences"
SET = (ROOT / "examples/small.yaml").read_text()

MESSAGES = {
    f"{HEAD}spec:\n\xa0\xa0a: 1\n": f"6:1: warning: {SPACE}",
    f"{HEAD}spec:\n  a:\xa01\n": f"6:5: warning: {SPACE}",
    f"{HEAD}spec:\n  a: \xa01\n": f"6:6: warning: {SPACE}",
    f"{HEAD}spec:\n  a: 1\xa0\n": f"6:7: warning: {SPACE}",
    f"{HEAD}spec:\n  a: 1\xa0# note\n": f"6:7: warning: {SPACE}",
    f"{HEAD}spec:\n  -\xa0a\n": f"6:4: warning: {SPACE}",
    f"{HEAD}spec: [a,\xa0b]\n": f"5:10: warning: {SPACE}",
    f"{HEAD}spec:\n  a:\xa01\n  b: 2\n": f"6:5: error: {SPACE}",
    f"{HEAD}spec:\xa0\n  # note\n  b: 2\n": f"5:6: error: {SPACE}",
    f"{HEAD}\xa0\nspec: 1\n": f"5:1: error: {SPACE}",
    f'{HEAD}spec: "a"\xa0\n': f"5:10: error: {SPACE}",
    f"{HEAD}spec:\n\u202fa: 1\n": "6:1: warning: the narrow no-break space (U+202F) here",
    f"{HEAD}spec:\n\ta: 1\n": f"6:1: error: {TAB}",
    f"{HEAD}\tlabels: {{}}\n": f"5:1: error: {TAB}",
    f"{HEAD}  \tlabels: {{}}\n": f"5:3: error: {TAB}",
    f"{HEAD}spec:\n-\ta\n": f"6:2: error: {TAB}",
    f"{HEAD}spec: |\n\ta\n": f"6:1: error: {TAB}",
    f"```yaml\n{HEAD}```\n": f"1:1: error: {FENCE}",
    f"{HEAD}```\n": f"5:1: error: {FENCE}",
    f"~~~yaml\n{HEAD}~~~\n": f"1:1: error: {FENCE}",
    f"Try this\n\n```\n{HEAD}```\n": f"3:1: error: {FENCE}",
    f"  ```yaml\n{HEAD}": f"1:3: error: {FENCE}",
    '```json\n{"kind": "A"}\n```\n': f"1:1: error: {FENCE}",
    # Neither of these is the cause.
    f"{HEAD}a: |\n  ```\n  \xa0b\nc: d\ne: f: g\n": "9:5: error: not valid YAML: mapping values",
    f"{HEAD}a:\tb: c\n": "5:5: error: not valid YAML: mapping values",
}


@pytest.mark.parametrize(("text", "message"), MESSAGES.items(), ids=range(len(MESSAGES)))
def test_the_message_names_the_place_the_cause_and_the_fix(text, message):
    (problem,) = api.validate(text)
    assert str(problem).startswith(f"<manifests>:{message}")


def test_a_no_break_space_is_named_wherever_it_replaces_a_space():
    spaces = [
        at
        for at, char in enumerate(SET)
        if char == " " and SET[SET.rfind("\n", 0, at) + 1 : at].strip(" -").count(" ") == 0
    ]
    spaces = [at for at in spaces if at > SET.index("apiVersion") and SET[at - 1] in "\n :-"]
    assert len(spaces) > 100
    for at in spaces:
        problems = api.validate(f"{SET[:at]}\xa0{SET[at + 1 :]}")
        line = SET.count("\n", 0, at) + 1
        assert any(f":{line}:" in p.place and "no-break space" in p.cause for p in problems), line


def test_as_text_they_are_kept_without_a_word():
    result = read(f'{HEAD}spec:\n  a: 10\xa0GB # \xa0\n  b: "\xa0"\n  c: |\n    ```\n    \xa0\tx\n')
    assert result.objects[0]["spec"] == {"a": "10\xa0GB", "b": "\xa0", "c": "```\n\xa0\tx\n"}
    assert result.warnings == []
