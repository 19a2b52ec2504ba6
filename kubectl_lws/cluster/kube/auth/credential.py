"""What a request is authenticated with."""

from base64 import b64encode
from dataclasses import dataclass, field
from math import inf

from kubectl_lws.errors import ClusterError


@dataclass(frozen=True)
class Credential:
    authorization: str = field(default="", repr=False)
    # A client certificate and its key, as PEM.
    key_pair: bytes = field(default=b"", repr=False)
    # By the wall clock, which goes on while a laptop sleeps.
    renew_at: float = inf


def bearer(token: str) -> str:
    token = token.strip().removeprefix("\ufeff")
    # http.client would refuse it too, but with the token in its message.
    if not (token.isascii() and token.isprintable()):
        raise ClusterError("the token has a line break or another stray character in it; get it again")
    return f"Bearer {token}" if token else ""


def basic(login: str) -> str:
    """`login` is user:password."""
    return f"Basic {b64encode(login.encode()).decode()}"
