import os

import pytest

from tests.cluster.kube.desk import Desk
from tests.cluster.kube.servers import Authority, Recorder


@pytest.fixture(scope="session")
def authority(tmp_path_factory):
    return Authority(tmp_path_factory.mktemp("authority"))


@pytest.fixture
def desk(authority, tmp_path, monkeypatch):
    for name in list(os.environ):
        if name.startswith("KUBE") or name.upper().endswith("_PROXY"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("KUBECONFIG", str(tmp_path / "config"))
    monkeypatch.chdir(tmp_path)
    with Recorder(authority) as server, Recorder() as plain:
        yield Desk(tmp_path, authority, server, plain)
