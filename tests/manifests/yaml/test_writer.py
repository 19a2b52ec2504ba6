import json
import random

from kubectl_lws import api
from tests.support import execute, load, need

PIECES = [
    *"ab01 \n\t:#-?'\"\\|>[]{},&*!%@`=~._+eE",
    *("\r", "\0", "\x1b", "\x7f", "\x85", "\xa0", "\u2028", "\ufeff", "\uffff", "é", "\U0001f600"),
    *("---", "...", "<<", "on", "null", "0x1", "1e5", "12:30", "2027-01-02", ".inf", "8Gi", "$(A)", "\n  "),
]


def random_strings(number):
    rng = random.Random(7)
    strings = ["".join(rng.choices(PIECES, k=rng.randint(0, 6))) for _ in range(number)]
    return [*strings, "1234e567", "12345678", "k" * 2000, "é" * 600, "line\n" * 3]


def probe(strings):
    keyed = {text: [text, {"in": text}] for text in strings}
    return {"apiVersion": "example.com/v1", "kind": "Probe", "metadata": {"name": "p"}, "spec": keyed}


def test_any_string_is_read_back_by_us_and_by_another_library():
    obj = probe(random_strings(4000))
    written = api.to_yaml([obj])
    assert api.render(written) == load(written) == [obj]
    for text in random_strings(1000):
        single = {**probe([]), "spec": {"v": text, "w": [text]}}
        assert api.render(api.to_yaml([single])) == [single]


def test_any_string_is_read_back_by_kubectl():
    need("kubectl")
    obj = probe(random_strings(4000))
    obj["spec"]["numbers"] = [0.1, 1e21, 1e-7, -3, True, None, [], {}, [[1, [2]], []]]
    result = execute(
        "kubectl", "label", "--local", "-f", "-", "a=b", "-o", "json", stdin=api.to_yaml([obj]), check=True
    )
    assert json.loads(result.out)["spec"] == obj["spec"]


def test_the_layout():
    obj = {"kind": "A", "b": [{"c": "one\ntwo\n", "a": "500m"}, "--port=80"], "a": {"revision": "1234e567"}}
    assert api.to_yaml([obj, {"d": 1}]) == (
        'a:\n  revision: "1234e567"\nb:\n- a: 500m\n  c: '
        "|\n    one\n    two\n- --port=80\nkind: A\n---\nd: 1\n"
    )
