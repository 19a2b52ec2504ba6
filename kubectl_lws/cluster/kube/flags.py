"""The flags that choose a cluster and a user. Commands can import this without loading the client."""

import shlex
from typing import NamedTuple


class ConfigFlags(NamedTuple):
    kubeconfig: str | None = None
    context: str | None = None
    as_user: str | None = None
    as_groups: tuple[str, ...] = ()
    as_uid: str | None = None

    def words(self) -> list[str]:
        """As they are typed in a shell."""
        single = {"context": self.context, "kubeconfig": self.kubeconfig, "as": self.as_user}
        given = [*single.items(), *(("as-group", group) for group in self.as_groups), ("as-uid", self.as_uid)]
        return [f"--{name}={shlex.quote(value)}" for name, value in given if value]
