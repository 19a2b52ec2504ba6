import pytest

from kubectl_lws.manifests.quantity import canonical

SPELLINGS = {
    "0.5": "500m",
    "1024Mi": "1Gi",
    "8": "8",
    "1000": "1k",
    "1500": "1500",
    "2000m": "2",
    "0.5Gi": "512Mi",
    "1.1Gi": "1181116006400m",
    "1.5Ki": "1536",
    "1.953125Ki": "2k",
    "1000Ki": "1000Ki",
    "0Gi": "0",
    "+1": "1",
    "1e3": "1e3",
    "10e2": "1e3",
    "1e-07": "100e-9",
    "1.5e1": "15",
    "0.1n": "1n",
    ".25": "250m",
    "5.": "5",
}


@pytest.mark.parametrize(("written", "stored"), SPELLINGS.items())
def test_the_spelling(written, stored):
    assert canonical(written) == canonical(stored) == stored


@pytest.mark.parametrize(
    "written", ["", "Gi", "1GB", "1 Gi", "1K", "1e999", "9999Ei", "True", "\N{ARABIC-INDIC DIGIT ONE}"]
)
def test_what_is_no_quantity(written):
    with pytest.raises(ValueError, match=f"^{written}$"):
        canonical(written)
