import pytest

from kubectl_lws import api
from tests.model.repeated_items import ACCEPTED, REFUSED
from tests.support import make_set, role, text


@pytest.mark.parametrize("path", REFUSED)
def test_a_duplicate_is_an_error_at_the_second_item(path):
    (problem,) = api.validate(text(make_set(role("decode", **REFUSED[path]))))
    assert (problem.severity, problem.path.partition("workerTemplate.spec.")[2]) == ("error", path)
    assert "repeats item 0" in problem.cause


@pytest.mark.parametrize("fields", ACCEPTED)
def test_other_repeats_are_valid(fields):
    assert api.validate(text(make_set(role("decode", **fields)))) == []
