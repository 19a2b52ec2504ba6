"""Chooses the workloads that become roles, and names those that do not."""

from collections.abc import Collection, Mapping
from typing import NamedTuple

from kubectl_lws import keys
from kubectl_lws.errors import bad_input
from kubectl_lws.importing.deployments import PREFIX, is_deployment
from kubectl_lws.manifests.document import Document
from kubectl_lws.manifests.findings import Findings
from kubectl_lws.model.autoscalers import scale_target
from kubectl_lws.model.parsing.parse import is_lws
from kubectl_lws.model.validation.names import DNS_FIX, is_dns_label
from kubectl_lws.objects import Obj, dig, name_of, namespace_of, put
from kubectl_lws.text import series, shorten, suggest


class ImportOptions(NamedTuple):
    name: str
    # For the workloads that name none.
    namespace: str
    # By a workload's `reference`, the roles that the user has named.
    roles: Mapping[str, str]


class Workload(NamedTuple):
    """An LWS or a Deployment."""

    document: Document
    role: str
    autoscalers: list[Document]


def reference(obj: Obj) -> str:
    """How `--role` names a workload."""
    return f"{PREFIX if is_deployment(obj) else ''}{name_of(obj)}"


def read_role_flags(flags: Collection[str]) -> dict[str, str]:
    roles: dict[str, str] = {}
    for flag in flags:
        role, _, workload = flag.partition("=")
        if not (role and workload):
            cause = f"'{shorten(flag)}' is not ROLE=LWS or ROLE={PREFIX}NAME"
            raise bad_input("--role", cause, "write it as in prefill=llm-p")
        if not is_dns_label(role):
            raise bad_input("--role", f"'{shorten(role)}' is not a DNS label", DNS_FIX)
        if roles.setdefault(workload, role) != role:
            raise bad_input("--role", f"{shorten(workload)} is given two roles", "keep one")
    return roles


def choose(documents: list[Document], options: ImportOptions, findings: Findings) -> list[Workload]:
    """The LWS, and then the Deployments that `--role` asks for."""
    lws, deployments = ([d for d in documents if wanted(d.data)] for wanted in (is_lws, is_deployment))
    present = [reference(document.data) for document in lws + deployments]
    if unknown := next((name for name in options.roles if name not in present), None):
        fix = f"use {series(present, 'or')}" if present else "check the input"
        raise bad_input("--role", f"there is no workload {shorten(unknown)}", suggest(unknown, present, fix))
    chosen = [
        Workload(
            document, _role_name(document.data, options), _autoscalers(document.data, documents, options)
        )
        for document in lws + [each for each in deployments if reference(each.data) in options.roles]
    ]
    if deployments and not chosen:
        flags = (f"--role {_role_name(d.data, options)}={reference(d.data)}" for d in deployments[:10])
        raise bad_input(
            deployments[0].source,
            f"there is no {keys.LWS_KIND}, and the pods of a Deployment cannot be taken over",
            f"to convert Deployments to roles, and get the steps that move them, add {' '.join(flags)}",
        )
    for document in documents:
        obj, spot = document.data, findings.at(document)
        cause = f"the {obj['kind']} {shorten(name_of(obj))} is left out of the set, and so of lockstep"
        if is_deployment(obj) and reference(obj) not in options.roles:
            spot.warn(cause, f"if it is part of the model, add --role ROLE={reference(obj)}")
        elif obj["kind"] in ("StatefulSet", "DaemonSet"):
            spot.warn(cause, "if it is part of the model, write a role for it after the takeover")
    return _without_stopped(chosen, options, findings)


def _role_name(obj: Obj, options: ImportOptions) -> str:
    return options.roles.get(reference(obj)) or name_of(obj).removeprefix(f"{options.name}-").lstrip("-")


def _autoscalers(workload: Obj, documents: list[Document], options: ImportOptions) -> list[Document]:
    def scales(obj: Obj) -> bool:
        target, path = dig(obj, "spec", "scaleTargetRef"), ("spec", "scaleTargetRef")
        # KEDA's target is a Deployment unless it says otherwise.
        obj = put(obj, path, {"kind": "Deployment", **target}) if isinstance(target, dict) else obj
        beside = (namespace_of(obj) or options.namespace) == (namespace_of(workload) or options.namespace)
        return beside and scale_target(obj, workload["kind"]) == name_of(workload)

    return [document for document in documents if scales(document.data)]


def _without_stopped(chosen: list[Workload], options: ImportOptions, findings: Findings) -> list[Workload]:
    """A set with no group in one role cannot serve, so it is refused unless all roles are at 0."""
    sizes = [None if each.autoscalers else dig(each.document.data, "spec", "replicas") for each in chosen]
    kept = []
    for workload, size in zip(chosen, sizes, strict=True):
        obj = workload.document.data
        if size == 0 and any(sizes) and reference(obj) not in options.roles:
            findings.at(workload.document).at("spec", "replicas").warn(
                f"the LWS {shorten(name_of(obj))} has 0 replicas, so it is left out of the set",
                "to use it again, add it to the set as a role, and delete this LWS",
            )
        else:
            kept.append(workload)
    return kept
