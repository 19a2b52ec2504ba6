"""Reads a container's log as lines."""

import json
import re
from collections.abc import Iterator
from contextlib import closing, suppress
from urllib.parse import urlencode

import urllib3

from kubectl_lws.cluster.kube.api import Api
from kubectl_lws.cluster.kube.connection import Unreachable
from kubectl_lws.cluster.kube.errors import ApiError, NoAnswer
from kubectl_lws.cluster.kube.resources import PODS, Key

_COLOUR = re.compile(r"\x1b\[[0-9;]*[mK]")
# A kubelet sends this in place of a log, with the status 200, once the container has been removed.
_REMOVED = b"unable to retrieve container logs for "


def log_lines(api: Api, pod: Key, seconds: float, **query: str) -> Iterator[str]:
    """`seconds` is the longest silence. Nothing is retried."""
    url = f"{PODS.path(pod.namespace, pod.name)}/log?{urlencode(query)}"
    try:
        response = api.connection.send(
            "GET", url, None, "text/plain", seconds, stream=True, headers={"Accept": "*/*"}
        )
        with closing(response):
            if response.status >= 300:
                raise ApiError(response.status, _message(response.data) or f"HTTP {response.status}")
            rest = b""
            while chunk := response.read1(2**16):
                *lines, rest = (rest + chunk).split(b"\n")
                yield from map(_text, lines)
    except (Unreachable, urllib3.exceptions.HTTPError, OSError) as error:
        raise NoAnswer(f"the log broke off: {error}") from None
    if rest.startswith(_REMOVED):
        raise ApiError(404, "the container has been removed")
    if rest:
        yield _text(rest)


def _text(line: bytes) -> str:
    """Without colours. A progress bar redraws itself after a carriage return, which becomes a space."""
    return _COLOUR.sub("", line.decode(errors="replace")).expandtabs().replace("\r", " ").rstrip()


def _message(body: bytes) -> str:
    with suppress(ValueError, LookupError, TypeError):
        return str(json.loads(body)["message"])
    return ""
