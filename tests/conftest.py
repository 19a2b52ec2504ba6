import io
import os
import shutil
import signal
import sys

import pytest

from kubectl_lws.cli.main import run
from tests.support import ROOT, Repo, Result, environment, execute, need


def pytest_configure():
    """nohup and `&` ignore these. A command would inherit that, and so not do what the tests expect."""
    for number in (signal.SIGHUP, signal.SIGQUIT):
        signal.signal(number, signal.SIG_DFL)


def pytest_runtest_setup(item):
    cases = [case for marker in item.iter_markers("long") for case in marker.args]
    if any(case in item.callspec.id for case in cases) and not os.environ.get("LONG"):
        pytest.skip("needs LONG=1; another case of this test runs without it")


@pytest.fixture
def lws(capsys, monkeypatch, tmp_path):
    """Runs the command line in this process, from an empty directory."""
    wanted = environment()
    for key in os.environ.keys() - wanted.keys():
        monkeypatch.delenv(key)
    for key, value in wanted.items():
        monkeypatch.setenv(key, value)
    monkeypatch.chdir(tmp_path)

    def call(*arguments, stdin=""):
        monkeypatch.setattr(
            sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin if isinstance(stdin, bytes) else stdin.encode()))
        )
        code = run(list(map(str, arguments)))
        return Result(code, *capsys.readouterr())

    return call


@pytest.fixture
def repo(tmp_path):
    need("git")
    return Repo(tmp_path)


@pytest.fixture(scope="session")
def published(tmp_path_factory):
    """The work tree as a git repository of its own, as a user would clone it."""
    need("git")
    listing = execute("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=ROOT)
    if listing.code:
        pytest.skip("needs a git checkout")
    copy = Repo(tmp_path_factory.mktemp("published"))
    for name in filter(lambda name: (ROOT / name).is_file(), listing.out.split("\0")):
        (copy.path / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, copy.path / name)
    copy.commit({})
    return copy.path
