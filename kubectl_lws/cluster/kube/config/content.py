"""Certificates, keys and tokens, which a kubeconfig holds itself or names a file for."""

from base64 import b64decode
from pathlib import Path

from kubectl_lws.errors import ClusterError
from kubectl_lws.objects import Obj


def content_of(entry: Obj, field: str) -> bytes:
    """The decoded `<field>-data`, else the content of the file that `field` names, else nothing."""
    try:
        if data := entry.get(f"{field}-data"):
            return b64decode("".join(data.split()), validate=True)
        content = Path(entry[field]).read_bytes() if field in entry else None
    except OSError as error:
        raise ClusterError(
            f"cannot read the {field} {entry[field]}: {error.strerror}; check the path"
        ) from None
    except ValueError:
        raise ClusterError(f"the kubeconfig's {field}-data is not base64; get the file again") from None
    # Going on without it would trust other servers, or act as another user.
    if content is not None and not content.strip():
        raise ClusterError(f"the {field} {entry[field]} is empty; get the file again")
    return content or b""
