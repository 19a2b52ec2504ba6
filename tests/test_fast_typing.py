import copy
import typing

import pytest

from kubectl_lws import fast_typing


@pytest.mark.parametrize("module", [typing, fast_typing])
def test_a_named_tuple_behaves_like_that_of_typing(module):
    class Share(module.NamedTuple):
        """A count or a percent."""

        value: int
        percent: bool = False
        note: module.Any | None = None

        @property
        def is_zero(self):
            return not self.value

        def __str__(self):
            return f"{self.value}%" if self.percent else str(self.value)

    share = Share(25, percent=True)
    assert (share, repr(share)) == ((25, True, None), "Share(value=25, percent=True, note=None)")
    assert (str(share), share.is_zero, share._replace(value=0).is_zero) == ("25%", False, True)
    assert (Share.__doc__, Share.__module__) == ("A count or a percent.", __name__)
    assert type(copy.deepcopy(share)) is Share
    with pytest.raises(TypeError):
        Share()
    with pytest.raises(AttributeError):
        share.other = 1
