"""What a kustomization refers to, read without building it."""

from functools import lru_cache
from typing import Any

from kubectl_lws.manifests.findings import Findings
from kubectl_lws.manifests.yaml.reader import Reader

_PATH_LISTS = (
    *("resources", "bases", "components", "crds", "configurations"),
    *("patchesStrategicMerge", "transformers", "generators", "validators"),
)
_PATH_FIELDS = ("path", "env", "envs", "files", "valuesFile", "additionalValuesFiles", "chartHome")


@lru_cache(maxsize=4096)
def references(content: bytes) -> tuple[str, ...]:
    """The paths that it names, as written. None if it does not parse: kustomize will then say why."""
    paths: list[Any] = []
    for part in Reader(Findings()).parts(content, ""):
        for field, value in part.data.items() if isinstance(part.data, dict) else ():
            for entry in _each(value):
                if isinstance(entry, dict):
                    paths += [path for name in _PATH_FIELDS for path in _each(entry.get(name))]
                elif field in _PATH_LISTS:
                    paths.append(entry)
    # A generator's file may be written as key=path.
    return tuple(
        path.partition("=")[2] or path for path in paths if isinstance(path, str) and "\n" not in path
    )


def _each(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]
