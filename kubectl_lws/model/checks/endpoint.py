"""The fields that say where a check's requests go. Every kind has them."""

import re
from urllib.parse import urlsplit

from kubectl_lws.keys import DNS_LABEL
from kubectl_lws.model import values
from kubectl_lws.model.checks.check import VARIABLE, Endpoint, Service
from kubectl_lws.model.checks.field_reader import FieldReader

FIELDS = ("url", "service", "path", "headers", "headersFrom", "timeout")
_TIMEOUT = 30.0


def read_endpoint(section: FieldReader) -> Endpoint:
    url, path = section.text("url"), section.text("path")
    if section.has("url") == section.has("service"):
        cause = "url and service exclude each other" if url else "the address is missing"
        section.error("url", cause, "give either url, or service as NAMESPACE/NAME:PORT")
    elif url is not None:
        _check_url(section, url)
        if path is not None:
            section.error("path", "path goes with service", "write the path in the url")
    elif path and (not path.startswith("/") or ".." in path.partition("?")[0].split("/") or " " in path):
        section.error("path", "the path is not valid", "start it with /, and use neither .. nor a space")
    return Endpoint(
        url=url or path or "/",
        service=section.parsed("service", _service, None),
        headers=read_headers(section.section("headers"), proxied=section.has("service")),
        headers_from=section.parsed("headersFrom", values.secret_name, ""),
        timeout=section.parsed("timeout", values.seconds, _TIMEOUT),
    )


def read_headers(headers: FieldReader, *, proxied: bool) -> dict[str, str]:
    for name in headers.data:
        if fault := header_fault(name, headers.text(name) or "", proxied=proxied):
            headers.error(name, fault, "remove or correct it")
    return {name: str(value).strip() for name, value in headers.data.items() if value is not None}


def header_fault(name: str, value: str, *, proxied: bool) -> str | None:
    """Why the header cannot be sent. The answer never holds the value, which may be a secret."""
    if not re.fullmatch(r"[-!#$%&'*+.^_`|~0-9A-Za-z]+", name):
        return "this is not a header's name"
    if not re.fullmatch(r"[\t -~]*", value.strip()):
        return "a header's value is one line of ASCII"
    if proxied and re.fullmatch("authorization|host|impersonate-.*", name.lower()):
        return "the API server keeps this header for itself, so it reaches a service only by url"
    return None


def _service(text: str) -> Service | None:
    namespace = rf"{DNS_LABEL}|\$\(NAMESPACE\)"
    found = re.fullmatch(f"({namespace})/(?:(https):)?({DNS_LABEL}):({DNS_LABEL})", text)
    if not found:
        raise ValueError("write NAMESPACE/NAME:PORT, or for TLS NAMESPACE/https:NAME:PORT")
    # An empty namespace is the set's own.
    own = found[1].startswith("$")
    return Service(namespace="" if own else found[1], scheme=found[2] or "", name=found[3], port=found[4])


def _check_url(section: FieldReader, url: str) -> None:
    try:
        parts = urlsplit(VARIABLE.sub("x", url))
        valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        valid = False
    if not valid or not re.fullmatch("[!-~]+", url):
        section.error("url", "the url is not valid", "write it as in http://prometheus.monitoring:9090")
    elif parts.username is not None:
        section.error("url", "a password in the url would be stored and printed", "use headersFrom")
