"""The flags that choose a cluster and a user. Commands can import this without loading the client."""

from typing import NamedTuple


class ConfigFlags(NamedTuple):
    kubeconfig: str | None = None
    context: str | None = None
    as_user: str | None = None
    as_groups: tuple[str, ...] = ()
    as_uid: str | None = None
