"""The usual reasons for which Kubernetes refuses a pod. It admits the LWS, whose groups then never start."""

import re

from kubectl_lws.manifests import quantity
from kubectl_lws.manifests.findings import Spot
from kubectl_lws.model.types import DEFAULT_GRACE_PERIOD, containers_of, pod_templates
from kubectl_lws.model.validation.names import check_dns_label
from kubectl_lws.objects import Obj, dig, name_of
from kubectl_lws.text import series, shorten, suggest

_PORT_NAME = re.compile("(?=.{1,15}$)(?=.*[a-z])[a-z0-9]+(?:-[a-z0-9]+)*")
_PROBES = ("startupProbe", "readinessProbe", "livenessProbe")
_HANDLERS = ("exec", "httpGet", "tcpSocket", "grpc")


def check_pods(spec: Obj, spot: Spot) -> None:
    """`spec` is a well-typed LWS spec, at `spot`."""
    claims = [name_of(claim) for claim in spec["leaderWorkerTemplate"].get("volumeClaimTemplates", ())]
    for field, template in pod_templates(spec).items():
        _check_pod(template.get("spec", {}), claims, spot.at("leaderWorkerTemplate", field, "spec"))


def _check_pod(pod: Obj, claims: list[str], spot: Spot) -> None:
    for index, volume in enumerate(pod.get("volumes", ())):
        check_dns_label(volume["name"], spot.at("volumes", index, "name"))
    volumes = [*claims, *(volume["name"] for volume in pod.get("volumes", ()))]
    devices = [claim["name"] for claim in pod.get("resourceClaims", ())]
    seen = set()
    for path, container in containers_of(pod):
        where = spot.at(*path)
        check_dns_label(name := container["name"], where.at("name"))
        if name in seen:
            where.at("name").error(f"an init container is named {shorten(name)} as well", "rename one")
        seen.add(name)
        _check_named(container, ("volumeMounts",), volumes, "volumes", where)
        _check_named(container, ("resources", "claims"), devices, "resourceClaims", where)
        _check_ports(container, where)
        _check_resources(container.get("resources", {}), where.at("resources"))
        _check_sleeps(container, pod.get("terminationGracePeriodSeconds", DEFAULT_GRACE_PERIOD), where)
        for index, variable in enumerate(container.get("env", ())):
            if variable.get("value") and "valueFrom" in variable:
                where.at("env", index).error("value and valueFrom exclude each other", "keep one")


def _check_named(container: Obj, path: tuple[str, ...], known: list[str], field: str, spot: Spot) -> None:
    for index, use in enumerate(dig(container, *path) or ()):
        if (name := use["name"]) not in known:
            cause = f"{shorten(name)} is not among the pod's {field}, so no pod can be created"
            spot.at(*path, index, "name").error(cause, suggest(name, known, "add it there"))


def _check_ports(container: Obj, spot: Spot) -> None:
    names = []
    for index, port in enumerate(container.get("ports", ())):
        _check_port(port["containerPort"], spot.at("ports", index, "containerPort"))
        if name := port.get("name"):
            _check_port(name, where := spot.at("ports", index, "name"))
            if name in names:
                where.error(f"another port is named {shorten(name)}", "rename one")
            names.append(name)
    for probe in (probe for probe in _PROBES if probe in container):
        handlers = [handler for handler in _HANDLERS if handler in container[probe]]
        if len(handlers) != 1:
            spot.at(probe).error("a probe has exactly one handler", f"use {series(_HANDLERS, 'or')}")
        elif (port := dig(container, probe, *handlers, "port")) is not None:
            _check_port(port, spot.at(probe, *handlers, "port"))


def _check_port(port: int | str, spot: Spot) -> None:
    if isinstance(port, int) and not 0 < port < 2**16:
        spot.error(f"{port} is not a port", "use 1 to 65535")
    elif isinstance(port, str) and not _PORT_NAME.fullmatch(port):
        fix = "use up to 15 lowercase letters, digits and inner dashes, with a letter among them"
        spot.error(f"'{shorten(port)}' is not a port's name", "remove the quotes" if port.isdigit() else fix)


def _check_resources(resources: Obj, spot: Spot) -> None:
    requests, limits = resources.get("requests", {}), resources.get("limits", {})
    for name in {**requests, **limits}:
        request, limit = (
            quantity.parse(each[name])[0] if name in each else None for each in (requests, limits)
        )
        is_device = "/" in name and "kubernetes.io/" not in name
        where = spot.at("requests" if name in requests else "limits", name)
        if request is not None and request != limit and (is_device or name.startswith("hugepages-")):
            where.error(f"a request for {shorten(name)} needs an equal limit", "write the same under limits")
        elif request is not None and limit is not None and request > limit:
            where.error(f"the request is above the limit of {limits[name]}", "lower it, or raise the limit")
        elif is_device and limit and limit % quantity.NANO:
            where.error(f"{shorten(name)} comes only in whole units", "write a whole number")


def _check_sleeps(container: Obj, grace: int, spot: Spot) -> None:
    for hook in ("postStart", "preStop"):
        path = ("lifecycle", hook, "sleep", "seconds")
        if (seconds := dig(container, *path) or 0) > max(grace, 0):
            cause = f"a sleep of {seconds}s exceeds the grace period of {grace}s, so no pod can be created"
            spot.at(*path).error(
                cause, f"set terminationGracePeriodSeconds above {seconds} in the pod's spec"
            )
