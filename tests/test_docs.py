"""The docs and the generated files against the product."""

import inspect
import re
import shlex
import shutil

import pytest

from kubectl_lws.cli.root import root
from scripts import generate, generate_pod_schema
from tests.support import ROOT, blocks, execute, need

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
OFFLINE = re.compile(
    r"kubectl lws (render|validate|plan|diff examples|import -f examples|argocd "
    r"(par|dis)|install (guard|argocd|gang))|kustomize build"
)


@pytest.fixture
def checkout(tmp_path):
    need("kubectl", "kustomize")
    for folder in ("examples", "plugins"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    return tmp_path


def test_the_offline_commands_run(checkout):
    ran = 0
    for page in PAGES:
        for line in "".join(blocks(page, "sh")).splitlines():
            if OFFLINE.match(line):
                command, _, target = line.partition(" | ")[0].partition(" > ")
                result = execute(*shlex.split(command, comments=True), cwd=checkout)
                if target:
                    (checkout / target).write_text(result.out)
                assert result.code == (" diff " in line), (page.name, line, result.err)
                ran += 1
    assert ran > 15


def test_the_output_on_the_first_pages_is_real(checkout):
    shown = [*blocks(ROOT / "README.md", "console"), *blocks(ROOT / "docs/get-started.md", "console")]
    assert len(shown) == 3
    for block in shown:
        command, _, output = block.removeprefix("$ ").partition("\n")
        pattern = ".*?".join(re.escape(part) for part in re.split(r"(?m)^ *\.\.\.\n", output))
        assert re.fullmatch(pattern, execute(*shlex.split(command), cwd=checkout).out, re.DOTALL), command


def test_the_python_example_runs(monkeypatch):
    monkeypatch.chdir(ROOT)
    (example,) = blocks(ROOT / "docs/other-tools.md", "python")
    exec(example, scope := {})
    assert len(scope["objects"]) == 2


def test_links_lead_somewhere():
    for page in PAGES:
        for target in re.findall(r"\]\((?!https://)([^)#]+)", page.read_text()):
            assert (page.parent / target).exists(), (page.name, target)


def test_generated_files_are_current():
    for name, content in generate.generated().items():
        assert (ROOT / name).read_text() == content, "run `make generate`"
    assert generate_pod_schema.TARGET.read_text() == generate_pod_schema.generate(), "run `make generate`"


def test_every_command_has_examples_in_its_help():
    for path, command in generate.leaves(root, ""):
        assert "Examples:" in inspect.cleandoc(command.help), path
