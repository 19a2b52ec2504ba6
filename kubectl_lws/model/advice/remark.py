from typing import NamedTuple

from kubectl_lws.objects import Path


class Remark(NamedTuple):
    """Advice on an LWS spec, before it is known which roles share it."""

    name: str
    # Within the spec.
    path: Path
    cause: str
    fix: str
    lines: tuple[str, ...] = ()
