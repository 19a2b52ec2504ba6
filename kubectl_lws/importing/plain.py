"""One set from plain LWS and Deployments, with a role for each."""

from kubectl_lws import keys
from kubectl_lws.errors import InputError
from kubectl_lws.importing import deployments
from kubectl_lws.importing.manifest import own_metadata, with_import_annotation
from kubectl_lws.importing.workloads import ImportOptions, Workload, reference
from kubectl_lws.manifests.document import Document
from kubectl_lws.manifests.findings import Findings, Spot
from kubectl_lws.model.imported import Imported
from kubectl_lws.model.parsing.conform import conform_lws_spec
from kubectl_lws.model.parsing.parse import is_lws
from kubectl_lws.model.types import pod_templates
from kubectl_lws.model.validation.names import DNS_FIX, is_dns_label
from kubectl_lws.objects import Obj, dig, labels_of, name_of, namespace_of, put, without
from kubectl_lws.render.core import render
from kubectl_lws.text import shorten

_OURS = (keys.PREFIX, keys.NAME, keys.ROLE, keys.SLICE, keys.REVISION)
# What LWS gives an object that names none.
_LWS_BUDGETS = {"maxSurge": 0, "maxUnavailable": 1}


def from_plain(workloads: list[Workload], options: ImportOptions, findings: Findings) -> Obj:
    """The LWS come first in `workloads`. Only they are taken over, so the annotation covers only them."""
    running = [each for each in workloads if is_lws(each.document.data)]
    for each in running:
        _check(findings.at(each.document))
    findings.settle()
    _check_together(workloads, options, findings)
    _check_revisions([each.document for each in running], findings)
    roles = [_role(each, findings.at(each.document)) for each in workloads]
    findings.settle()
    namespace = namespace_of(workloads[0].document.data) or options.namespace
    metadata = {
        "name": options.name,
        **({"namespace": namespace} if namespace else {}),
        # Until the plugin renders its app, Argo CD must not hand it to the upstream controller.
        "annotations": {keys.HOOK: "Skip"},
    }
    dset: Obj = {"apiVersion": keys.SET_API, "kind": keys.SET_KIND, "metadata": metadata}
    try:
        if running:
            names = {each.role: name_of(each.document.data) for each in running}
            imported = Imported(keys.LWS_KIND, "", _revision_labels(running[0].document.data)[0], names)
            taken_over = {**dset, "spec": {"roles": roles[: len(running)]}}
            dset = with_import_annotation(Document(taken_over, ""), imported)
        dset["spec"] = {"roles": roles}
        render([Document(dset, "")], Findings(), {})
    except InputError as error:
        raise _in_the_files(error, [each.document for each in workloads]) from None
    # A set that was imported from LWS leaves that label alone.
    for each in () if running else workloads:
        deployments.warn_of_app_label(findings.at(each.document))
    return dset


def overlay_patch(dset: Obj) -> Obj:
    """What a kustomize overlay needs of `dset`, its own import, on top of the import of its base."""
    annotations = {keys.IMPORTED: dset["metadata"]["annotations"][keys.IMPORTED]}
    patch = {**without(dset, "spec"), "metadata": {"name": name_of(dset), "annotations": annotations}}
    # The overlay may have scaled a role to one group, for which the base's import wrote no budgets.
    roles = [
        {"name": role["name"], "spec": put({}, keys.ROLLING, budgets)}
        for role in dset["spec"]["roles"]
        if (budgets := dig(role["spec"], *keys.ROLLING)) == _LWS_BUDGETS
    ]
    return {**patch, "spec": {"roles": roles}} if roles else patch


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


def _check_revisions(sets: list[Document], findings: Findings) -> None:
    for document in sets:
        labels = {*_revision_labels(document.data), *_revision_labels(sets[0].data)}
        if len(labels) > 1 or not all(map(is_dns_label, filter(None, labels))):
            findings.at(document).at("spec", "leaderWorkerTemplate").error(
                f"the pod label {keys.REVISION} must be one DNS label in all templates, or be in none",
                "import LWS of one revision",
            )


def _check_together(workloads: list[Workload], options: ImportOptions, findings: Findings) -> None:
    first, seen = workloads[0].document.data, set()
    roles = set()
    for document, role, _ in workloads:
        obj, spot = document.data, findings.at(document).at("metadata")
        if (namespace_of(obj) or options.namespace) != (namespace_of(first) or options.namespace):
            cause = f"{name_of(obj)} is in another namespace than {name_of(first)}"
            spot.at("namespace").error(cause, "import each namespace's LWS by themselves")
        elif reference(obj) in seen:
            kind = "LWS" if is_lws(obj) else obj["kind"]
            spot.at("name").error(f"duplicate {kind} {name_of(obj)}", "give only one of its files")
        elif role in roles:
            fix = f"name another with --role ROLE={reference(obj)}"
            spot.at("name").error(f"two workloads would be the role {role}", fix)
        seen.add(reference(obj))
        roles.add(role)


def _role(workload: Workload, spot: Spot) -> Obj:
    obj = workload.document.data
    spec = obj["spec"] if is_lws(obj) else deployments.lws_spec(spot)
    external = bool(workload.autoscalers) or spec.get("replicas") is None
    if external and not workload.autoscalers:
        spot.at("spec").warn(
            f"{name_of(obj)} has no replicas, so its role is External and keeps its live size",
            "if nothing scales it, write its replicas and import again",
        )
    if is_lws(obj) and (external or spec["replicas"] == 1):
        # For one group our default is a surge, which would need as many spare GPUs as the role has.
        written = {key: value for key, value in (dig(spec, *keys.ROLLING) or {}).items() if value is not None}
        spec = put(spec, keys.ROLLING, budgets := {**_LWS_BUDGETS, **written})
        if not external and budgets["maxSurge"] in (0, "0%"):
            spot.at("spec", "replicas").warn(
                f"{name_of(obj)} has one group and keeps LWS's maxSurge of 0, so each release stops serving",
                "with room for a second group, give its role maxSurge 1 and maxUnavailable 0",
            )
    fields = {"metadata": own_metadata(obj, *_OURS), "spec": without(spec, "replicas") if external else spec}
    return {
        "name": workload.role,
        **({"scaling": {"mode": "External"}} if external else {}),
        **{key: fields[key] for key in {**obj, **fields} if fields.get(key)},
    }


def _in_the_files(error: InputError, sets: list[Document]) -> InputError:
    """Points each error in a role at the workload that it came from, which is what the user can edit."""
    problems = []
    for problem in (problem for problem in error.problems if problem.severity == "error"):
        for index, document in enumerate(sets):
            if problem.path.startswith(prefix := f"spec.roles[{index}]."):
                place = f"{document.source}:{document.first_line}:1" if document.text else document.source
                path = problem.path.removeprefix(prefix)
                if not is_lws(document.data):
                    path = path.replace(".".join(deployments.TEMPLATE), "template")
                problem = problem._replace(place=place, path=path)
        problems.append(problem)
    return InputError(*problems)
