import pytest

from kubectl_lws.cli.inputs import Inputs
from kubectl_lws.errors import InputError
from tests.support import config_map, write


@pytest.mark.parametrize(("recursive", "names"), [(False, "ac"), (True, "abc")])
def test_a_directory_gives_its_manifests_by_name(tmp_path, recursive, names):
    files = {"c": "c.yml", "a": "a.yaml", "b": "b/b.yaml", "hidden": ".d.yaml", "other": "e.txt"}
    for name, path in files.items():
        write(tmp_path / path, config_map(name))
    documents, _ = Inputs((str(tmp_path),), recursive, None, "", {}).read()
    assert [document.data["metadata"]["name"] for document in documents] == list(names)


def test_every_missing_path_is_reported(tmp_path):
    _, findings = Inputs((str(tmp_path / "a"), str(tmp_path / "b")), False, None, "", {}).read()
    with pytest.raises(InputError, match=r"(?s)/a: error: cannot read it.*/b: error: cannot read it"):
        findings.settle()
