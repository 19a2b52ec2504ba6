import json

import pytest

from kubectl_lws.errors import InputError
from tests.manifests.support import value
from tests.support import SHARED, needs_shared

MEANINGS = {
    "0755": 493,
    "0": 0,
    "08": 8,
    "on": True,
    "N": False,
    "nO": "nO",
    "~": None,
    "0x1F": 31,
    "0_x1F": 31,
    "1_024": 1024,
    "2e2": 200,
    "2.50": 2.5,
    "9e999": "9e999",
    "512Gi": "512Gi",
    "1\u0661": "1\u0661",
    "2027-03-04": "2027-03-04",
    "4:20": "4:20",
    "!!str 5": "5",
}


@pytest.mark.parametrize(("written", "meant"), MEANINGS.items())
def test_a_scalar_means_what_it_means_to_kubectl(written, meant):
    assert repr(value(written)) == repr(meant)


@needs_shared
def test_the_recorded_scalars():
    for case in json.loads((SHARED / "yaml-dialect/scalars.json").read_text()):
        if case.get("error"):
            with pytest.raises(InputError):
                value(case["yaml"])
            continue
        found, wanted = value(case["yaml"]), case["json"]
        # Go prints a large float without an exponent, so the record holds it as a whole number.
        wanted = float(wanted) if type(wanted) is int and not -(2**63) <= wanted < 2**63 else wanted
        assert found == wanted, case
        assert isinstance(found, bool | str) == isinstance(wanted, bool | str), case
