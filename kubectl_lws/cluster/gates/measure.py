"""Takes one measurement of a check. A Secret's values go into the request, and nowhere else."""

import base64
from collections.abc import Mapping
from urllib.parse import quote

from kubectl_lws.cluster.kube import web
from kubectl_lws.cluster.kube.api import Api
from kubectl_lws.cluster.kube.resources import SECRETS
from kubectl_lws.errors import ClusterError
from kubectl_lws.model.checks.check import Check, Grade, Measurement, Reply, Service, Subject
from kubectl_lws.model.checks.endpoint import header_fault
from kubectl_lws.text import duration, printable


def measure(api: Api, check: Check, subject: Subject) -> Measurement:
    endpoint = check.endpoint
    request = check.probe.request(subject.fill(endpoint.url), subject)
    own = {name: subject.fill(value) for name, value in endpoint.headers.items()}
    try:
        headers = _merged(request.headers, own, _secret_headers(api, check, subject.namespace))
    except ClusterError as error:
        return Measurement(grade=Grade.UNKNOWN, detail=printable(str(error)))
    request, reply = request._replace(headers=headers), Reply(0, "", confidential=bool(endpoint.headers_from))
    try:
        if endpoint.service:
            path = _service_path(endpoint.service, subject.namespace) + quote(request.url, safe="/?&=%+:,@;")
            answer = web.through_proxy(api, request._replace(url=path), endpoint.timeout)
        else:
            answer = web.directly(api.clock, request, endpoint.timeout)
    except web.TimedOut:
        detail = f"there was no reply within {duration(max(endpoint.timeout, 1))}"
        return Measurement(grade=check.probe.on_timeout, detail=detail)
    except web.NoReply as error:
        return Measurement(grade=Grade.UNKNOWN, detail=error.cause + reply.quote(error.heard))
    return check.probe.judge(answer._replace(confidential=reply.confidential), subject)


def _service_path(service: Service, namespace: str) -> str:
    return f"/api/v1/namespaces/{service.namespace or namespace}/services/{service.proxy_name}/proxy"


def _secret_headers(api: Api, check: Check, namespace: str) -> dict[str, str]:
    """Read for each request, since a token can be rotated during a pause of days."""
    if not (name := check.endpoint.headers_from):
        return {}
    if (secret := api.get(SECRETS, namespace, name)) is None:
        raise ClusterError(f"the Secret {name} is not in the namespace {namespace}")
    data = secret.get("data") or {}
    headers = {key: base64.b64decode(value).decode("latin-1").strip() for key, value in data.items()}
    for key, value in headers.items():
        if fault := header_fault(key, value, proxied=bool(check.endpoint.service)):
            raise ClusterError(f"the key {key} of the Secret {name} cannot be sent: {fault}")
    return headers


def _merged(*layers: Mapping[str, str]) -> dict[str, str]:
    """A later one wins, however a name is capitalised."""
    return {name.title(): value for layer in layers for name, value in layer.items()}
