"""Rules for the tests themselves."""

import ast

from tests.support import ROOT


def imported(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def test_nothing_imports_a_test_module():
    """What two modules share belongs in a helper module."""
    found = [
        f"{path.relative_to(ROOT)} imports {name}"
        for folder in ("tests", "bench", "scripts")
        for path in (ROOT / folder).rglob("*.py")
        for name in imported(path)
        if any(part.startswith("test_") for part in name.split("."))
    ]
    assert found == []


def test_the_folders_mirror_the_package():
    """Two folders test the product as a whole."""
    folders = {path.parent.relative_to(ROOT / "tests") for path in (ROOT / "tests").rglob("test_*.py")}
    others = {str(folder) for folder in folders if not (ROOT / "kubectl_lws" / folder).is_dir()}
    assert others == {"e2e", "simulation"}
