import pytest

from kubectl_lws.manifests.quantity import canonical
from tests.manifests.quantities import SPELLINGS


@pytest.mark.parametrize(("written", "stored"), SPELLINGS.items())
def test_the_spelling(written, stored):
    assert canonical(written) == canonical(stored) == stored


@pytest.mark.parametrize(
    "written", ["", "Gi", "1GB", "1 Gi", "1K", "1e999", "9999Ei", "True", "\N{ARABIC-INDIC DIGIT ONE}"]
)
def test_what_is_no_quantity(written):
    with pytest.raises(ValueError, match=f"^{written}$"):
        canonical(written)
