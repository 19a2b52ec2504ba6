"""Keeps every path that an Application names inside its repository."""

import os
from collections.abc import Mapping
from pathlib import Path

from kubectl_lws.errors import bad_input


class Boundary:
    def __init__(self, environment: Mapping[str, str]) -> None:
        """The plugin runs in the app's directory, and Argo CD says where in the repository that is."""
        here = Path.cwd().resolve()
        source = environment.get("ARGOCD_APP_SOURCE_PATH")
        if source is None:
            self.root = next((path for path in (here, *here.parents) if (path / ".git").exists()), here)
            return
        self.root = here
        # Argo CD may have sent only a part of the repository.
        for part in reversed(Path(os.path.normpath(source)).parts):
            if self.root.name != part:
                break
            self.root = self.root.parent

    def check(self, path: str) -> Path:
        resolved = Path(os.path.realpath(path))
        if not resolved.is_relative_to(self.root):
            raise bad_input(path, "this path leaves the repository", "keep the file inside it")
        return resolved

    def check_links(self, directory: str) -> None:
        for parent, folders, files in os.walk(directory):
            for path in (os.path.join(parent, name) for name in (*folders, *files)):
                if os.path.islink(path):
                    self.check(path)
