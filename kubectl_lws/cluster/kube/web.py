"""Sends a check's HTTP request, directly or through the API server's proxy. Redirects are not followed, since
that would send the request's headers, secrets included, to another host."""

import http.client
import json
import urllib.error
import urllib.request
from collections.abc import Iterable
from contextlib import closing, suppress
from typing import Protocol

import urllib3

from kubectl_lws import keys
from kubectl_lws.cluster.clock import Clock
from kubectl_lws.cluster.kube.api import Api
from kubectl_lws.cluster.kube.connection import NoResponse, Unreachable
from kubectl_lws.model.checks.check import Reply, Request
from kubectl_lws.version import VERSION

_MOST_BYTES = 2**20


class TimedOut(Exception):
    """The server took the request, and did not finish its reply in time."""


class NoReply(Exception):
    def __init__(self, cause: str, heard: str = "") -> None:
        """`heard` has the details, which may include text from the server."""
        super().__init__(cause)
        self.cause, self.heard = cause, heard


class _Body(Protocol):
    def read1(self, size: int, /) -> bytes: ...


def directly(clock: Clock, request: Request, seconds: float) -> Reply:
    end = clock.monotonic() + seconds
    # Without urllib's usual handlers, every status is returned as it came.
    opener = urllib.request.OpenerDirector()
    opener.addheaders = [("User-Agent", f"{keys.TOOL}/{VERSION}")]
    for handler in (
        urllib.request.ProxyHandler(),
        urllib.request.HTTPHandler(),
        urllib.request.HTTPSHandler(),
    ):
        opener.add_handler(handler)
    message = urllib.request.Request(
        request.url, _payload(request), dict(request.headers), method=request.method
    )
    try:
        with opener.open(message, timeout=seconds) as response:
            body = _read(response, clock, end)
            if response.length:
                raise http.client.IncompleteRead(b"", response.length)
            return Reply(response.status, body, headers=_lowercase(response.headers.items()))
    except urllib.error.URLError as error:
        # Nothing has come from the server yet.
        raise NoReply(f"{message.host} cannot be reached: {error.reason}") from None
    except TimeoutError:
        raise TimedOut from None
    except (http.client.HTTPException, OSError, ValueError) as error:
        raise NoReply(f"the reply of {message.host} broke off or was no HTTP", str(error)) from None


def through_proxy(api: Api, request: Request, seconds: float) -> Reply:
    """`request.url` is the path on the API server."""
    end = api.clock.monotonic() + seconds
    headers = {"Accept": "*/*", **request.headers}
    try:
        response = api.connection.send(
            request.method,
            request.url,
            _payload(request),
            "text/plain",
            seconds,
            stream=True,
            headers=headers,
        )
        with closing(response):
            body = _read(response, api.clock, end)
            answer = Reply(response.status, body, headers=_lowercase(response.headers.items()))
    except (NoResponse, urllib3.exceptions.ReadTimeoutError):
        raise TimedOut from None
    except Unreachable as error:
        raise NoReply("the API server cannot be reached", str(error)) from None
    except (urllib3.exceptions.HTTPError, OSError) as error:
        raise NoReply("the reply broke off", str(error)) from None
    if (refusal := _own_refusal(answer)) is not None:
        raise NoReply(f"the API server answered {answer.status} in place of the service", refusal)
    return answer


def _lowercase(headers: Iterable[tuple[str, str]]) -> dict[str, str]:
    return {name.lower(): value.strip() for name, value in headers}


def _payload(request: Request) -> bytes | None:
    return None if request.body is None else request.body.encode(errors="replace")


def _read(response: _Body, clock: Clock, end: float) -> str:
    content = bytearray()
    while chunk := response.read1(2**16):
        content += chunk
        if len(content) > _MOST_BYTES:
            raise NoReply("the reply is larger than 1 MiB")
        # A socket's timeout applies to each read, so a slow but steady reply would never hit it.
        if clock.monotonic() > end:
            raise TimedOut
    return content.decode(errors="replace")


def _own_refusal(answer: Reply) -> str | None:
    """The message, if the API server answered itself: no such service, no endpoint, or no permission."""
    with suppress(ValueError, LookupError, TypeError, RecursionError):
        if answer.status >= 400 and (status := json.loads(answer.body))["kind"] == "Status":
            return str(status["message"])
    return None
