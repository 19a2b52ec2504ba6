"""One set from plain LWS, with a role for each."""

from collections.abc import Collection, Mapping
from typing import NamedTuple

from kubectl_lws import keys
from kubectl_lws.errors import InputError, bad_input
from kubectl_lws.importing.manifest import own_metadata, with_import_annotation
from kubectl_lws.manifests.document import Document
from kubectl_lws.manifests.findings import Findings, Spot
from kubectl_lws.model.imported import Imported
from kubectl_lws.model.parsing.conform import conform_lws_spec
from kubectl_lws.model.types import pod_templates
from kubectl_lws.model.validation.names import DNS_FIX, is_dns_label
from kubectl_lws.objects import Obj, dig, labels_of, name_of, namespace_of, without
from kubectl_lws.text import series, shorten, suggest

_OURS = (keys.PREFIX, keys.NAME, keys.ROLE, keys.SLICE, keys.REVISION)


class ImportOptions(NamedTuple):
    name: str
    # For the LWS that name none.
    namespace: str
    # By LWS, the roles that the user has named.
    roles: Mapping[str, str]


def read_role_flags(flags: Collection[str]) -> dict[str, str]:
    roles: dict[str, str] = {}
    for flag in flags:
        role, _, lws = flag.partition("=")
        if not (role and lws):
            raise bad_input("--role", f"'{shorten(flag)}' is not ROLE=LWS", "write it as in prefill=llm-p")
        if not is_dns_label(role):
            raise bad_input("--role", f"'{shorten(role)}' is not a DNS label", DNS_FIX)
        if roles.setdefault(lws, role) != role:
            raise bad_input("--role", f"{shorten(lws)} is given two roles", "keep one")
    return roles


def from_plain(
    sets: list[Document], scaled: Collection[str], options: ImportOptions, findings: Findings
) -> Obj:
    """`sets` are the LWS, and `scaled` the names of those that have an autoscaler."""
    errors = findings.errors
    for document in sets:
        _check(findings.at(document))
    if findings.errors == errors:
        _check_together(sets, options, findings)
    findings.settle()
    names = _role_names(sets, options, findings)
    roles = [_role(findings.at(each), names[name_of(each.data)], scaled) for each in sets]
    findings.settle()
    namespace = namespace_of(sets[0].data) or options.namespace
    metadata = {
        "name": options.name,
        **({"namespace": namespace} if namespace else {}),
        # Until the plugin renders its app, Argo CD must not hand it to the upstream controller.
        "annotations": {keys.HOOK: "Skip"},
    }
    data = {"apiVersion": keys.SET_API, "kind": keys.SET_KIND, "metadata": metadata, "spec": {"roles": roles}}
    imported = Imported(
        kind=keys.LWS_KIND,
        digest="",
        label=_revision_labels(sets[0].data)[0],
        names={role: lws for lws, role in names.items()},
    )
    try:
        return with_import_annotation(Document(data=data, source=""), imported)
    except InputError as error:
        raise _in_the_files(error, sets) from None


def _check(spot: Spot) -> None:
    obj = spot.document.data
    if obj["apiVersion"] != keys.LWS_API:
        spot.at("apiVersion").error(f"{shorten(obj['apiVersion'])} is not supported", f"use {keys.LWS_API}")
    if not is_dns_label(name_of(obj)):
        spot.at("metadata", "name").error("the LWS needs the name that it runs under", DNS_FIX)
        return
    for field in ("finalizers", "ownerReferences"):
        if obj["metadata"].get(field):
            spot.at("metadata", field).warn(
                "a role has none, so it is left out", "the live LWS keeps its own"
            )
    conform_lws_spec(spot)


def _revision_labels(lws: Obj) -> list[str]:
    return [labels_of(template).get(keys.REVISION, "") for template in pod_templates(lws["spec"]).values()]


def _check_together(sets: list[Document], options: ImportOptions, findings: Findings) -> None:
    first, seen = sets[0].data, set()
    for document in sets:
        obj, spot = document.data, findings.at(document)
        if (namespace_of(obj) or options.namespace) != (namespace_of(first) or options.namespace):
            cause = f"{name_of(obj)} is in another namespace than {name_of(first)}"
            spot.at("metadata", "namespace").error(cause, "import each namespace's LWS by themselves")
        elif name_of(obj) in seen:
            spot.at("metadata", "name").error(f"duplicate LWS {name_of(obj)}", "give only one of its files")
        seen.add(name_of(obj))
        labels = {*_revision_labels(obj), *_revision_labels(first)}
        if len(labels) > 1 or not all(map(is_dns_label, filter(None, labels))):
            spot.at("spec", "leaderWorkerTemplate").error(
                f"the pod label {keys.REVISION} must be one DNS label in all templates, or be in none",
                "import LWS of one revision",
            )


def _role_names(sets: list[Document], options: ImportOptions, findings: Findings) -> dict[str, str]:
    """The role's name for each LWS's name."""
    present = [name_of(document.data) for document in sets]
    if unknown := next((lws for lws in options.roles if lws not in present), None):
        fix = suggest(unknown, present, f"use {series(present, 'or')}")
        raise bad_input("--role", f"there is no LWS {shorten(unknown)}", fix)
    names: dict[str, str] = {}
    for document, lws in zip(sets, present, strict=True):
        role = options.roles.get(lws) or lws.removeprefix(f"{options.name}-").lstrip("-")
        if role in names.values():
            findings.at(document).at("metadata", "name").error(
                f"two LWS would be the role {role}", f"name another with --role ROLE={lws}"
            )
        names[lws] = role
    return names


def _role(spot: Spot, name: str, scaled: Collection[str]) -> Obj:
    lws = spot.document.data
    unsized = dig(lws, "spec", "replicas") is None
    if unsized and name_of(lws) not in scaled:
        spot.at("spec").warn(
            f"{name_of(lws)} has no replicas, so its role is External and keeps its live size",
            "if nothing scales it, write its replicas and import again",
        )
    external, metadata = unsized or name_of(lws) in scaled, own_metadata(lws, *_OURS)
    fields = {"metadata": metadata, "spec": without(lws["spec"], "replicas") if external else lws["spec"]}
    return {
        "name": name,
        **({"scaling": {"mode": "External"}} if external else {}),
        **{key: fields[key] for key in lws if fields.get(key)},
    }


def _in_the_files(error: InputError, sets: list[Document]) -> InputError:
    """Points each error in a role at the LWS that it came from, which is what the user can edit."""
    problems = []
    for problem in (problem for problem in error.problems if problem.severity == "error"):
        for index, document in enumerate(sets):
            if problem.path.startswith(prefix := f"spec.roles[{index}]."):
                place = f"{document.source}:{document.first_line}:1" if document.text else document.source
                problem = problem._replace(place=place, path=problem.path.removeprefix(prefix))
        problems.append(problem)
    return InputError(*problems)
