"""What a Chart.yaml says, read without running Helm. Helm itself reports what is wrong with one."""

from typing import Any, NamedTuple

from kubectl_lws.manifests.findings import Findings
from kubectl_lws.manifests.yaml.reader import Reader
from kubectl_lws.objects import dig

CHART = "Chart.yaml"


class Dependency(NamedTuple):
    # Its key in the values.
    name: str
    repository: str


class Chart(NamedTuple):
    name: str
    is_library: bool
    dependencies: list[Dependency]

    @property
    def local_paths(self) -> list[str]:
        """Of its `file://` dependencies."""
        repositories = (dependency.repository for dependency in self.dependencies)
        return [path.removeprefix("file://") for path in repositories if path.startswith("file://")]

    @property
    def has_remote_parts(self) -> bool:
        return sum(bool(dependency.repository) for dependency in self.dependencies) > len(self.local_paths)


def read_chart(content: bytes) -> Chart:
    data = first_document(content)
    entries = dig(data, "dependencies")
    return Chart(
        name=_text(data, "name"),
        is_library=_text(data, "type") == "library",
        dependencies=[
            Dependency(
                name=_text(entry, "alias") or _text(entry, "name"), repository=_text(entry, "repository")
            )
            for entry in (entries if isinstance(entries, list) else ())
        ],
    )


def first_document(content: bytes) -> Any:
    """None if there is none that parses."""
    return next((part.data for part in Reader(Findings()).parts(content, "")), None)


def _text(mapping: Any, field: str) -> str:
    return str(dig(mapping, field) or "").replace("\0", "")
