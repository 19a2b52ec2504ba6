"""`import` from a cluster. It only reads."""

from kubectl_lws import keys
from kubectl_lws.cluster.kube.api import Api
from kubectl_lws.cluster.kube.errors import ApiError
from kubectl_lws.cluster.kube.resources import LWS, SETS, Key, known_resource
from kubectl_lws.cluster.observe.expected import expected
from kubectl_lws.cluster.observe.ownership import controller_of, is_ours
from kubectl_lws.cluster.observe.watches import require_lws
from kubectl_lws.cluster.preflight.live_sets import LiveSets
from kubectl_lws.cluster.preflight.takeover import (
    differing_templates,
    fleet_faults,
    mid_rollout,
    refuse_takeover,
)
from kubectl_lws.cluster.write.autoscalers import live_autoscalers
from kubectl_lws.errors import ClusterError, bad_input
from kubectl_lws.importing.deployments import PREFIX
from kubectl_lws.importing.plain import from_plain
from kubectl_lws.importing.upstream import from_upstream
from kubectl_lws.importing.workloads import ImportOptions, choose
from kubectl_lws.manifests.document import Document
from kubectl_lws.manifests.findings import Findings
from kubectl_lws.model.autoscalers import scale_target
from kubectl_lws.model.parsing.conform import without_nulls
from kubectl_lws.model.parsing.parse import is_lws
from kubectl_lws.objects import Obj, labels_of, name_of
from kubectl_lws.render.core import render
from kubectl_lws.text import command, series, shorten


def import_upstream(api: Api, key: Key, findings: Findings) -> Obj:
    require_lws(api)
    labelled = api.items(LWS, key.namespace, labelSelector=f"{keys.NAME}={key.name}")
    if (live := api.get(SETS, key.namespace, key.name)) is None:
        if any(is_ours(obj, key.name) for obj in labelled):
            raise ClusterError(f"{keys.TOOL} manages {key.name} already, so there is nothing to import")
        cause = f"there is no {keys.SET_KIND} {key.name} in the namespace {key.namespace}"
        raise ClusterError(f"{cause}; for plain LWS, use -f or -l with --name")
    # A takeover that was cut short has left some without their owner.
    children = [obj for obj in labelled if keys.REVISION in labels_of(obj)]
    revisions = sorted({labels_of(obj)[keys.REVISION] for obj in children})
    if not revisions:
        raise ClusterError(f"{key.name} has no LWS yet; wait for the upstream controller to make them")
    if len(revisions) > 1:
        refuse_takeover(key.name, [mid_rollout(f"it has the revisions {series(revisions)}")])
    dset = from_upstream(live, children, findings)
    scalers = [f"{key.name}-{role['name']}" for role in dset["spec"]["roles"]]
    for obj in live_autoscalers(api, key.namespace):
        if scale_target(obj, keys.SCALER_KIND) in scalers:
            findings.at(_document(obj)).warn(
                "the takeover points this at the LWS, and applying it as it is would undo that",
                "keep it in the same input as the set",
            )
    return _checked(api, dset, findings)


def import_selected(api: Api, selector: str, options: ImportOptions, findings: Findings) -> Obj:
    require_lws(api)
    try:
        found = api.items(LWS, options.namespace, labelSelector=selector)
        # They are read to name what is left out, which is not worth a further permission.
        for kind in ("Deployment", "StatefulSet"):
            resource = known_resource("apps/v1", kind)
            needed = kind == "Deployment" and any(name.startswith(PREFIX) for name in options.roles)
            others = api.items(resource, options.namespace, () if needed else (403,), labelSelector=selector)
            found += [obj for obj in others if not controller_of(obj)]
    except ApiError as error:
        if error.status != 400:
            raise
        raise bad_input("--selector", str(error), "write it as for kubectl, such as app=vllm") from None
    if all(obj["kind"] == "StatefulSet" for obj in found):
        cause = f"no LWS in the namespace {options.namespace} matches '{shorten(selector)}'"
        raise ClusterError(
            f"{cause}; list them with `kubectl get leaderworkersets --show-labels -n {options.namespace}`"
        )
    for obj in found:
        if (owner := controller_of(obj)) and owner["kind"] == keys.SET_KIND:
            fix = f"import that with {command('import', Key(options.namespace, owner['name']))}"
            raise ClusterError(f"the {keys.SET_KIND} {owner['name']} controls the LWS {name_of(obj)}; {fix}")
    documents = [_document(without_nulls(obj)) for obj in (*found, *live_autoscalers(api, options.namespace))]
    workloads = choose(documents, options, findings)
    dset = from_plain(workloads, options, findings)
    converted = [each for each in workloads if not is_lws(each.document.data)]
    for each in converted:
        for scaler in each.autoscalers:
            fix = (
                f"add it to the set's file, with the {keys.SCALER_KIND} {options.name}-{each.role} as target"
            )
            findings.at(scaler).warn("this scales the Deployment, and will not scale its role", fix)
    return dset if converted else _checked(api, dset, findings)


def _document(obj: Obj) -> Document:
    return Document(data=obj, source=f"<{obj['kind']} {name_of(obj)}>")


def _checked(api: Api, manifest: Obj, findings: Findings) -> Obj:
    """Returns `manifest`, unless `apply` would refuse to take the fleet over with it."""
    document = _document(manifest)
    rendering = render([document], Findings(), {})
    [dset], rendered = rendering.sets, rendering.objects
    snapshot = LiveSets(api, [dset]).own(dset, rendered)
    if snapshot.takeover is None:
        raise ClusterError(f"{keys.TOOL} manages {dset.name} already, so there is nothing to import")
    refuse_takeover(dset.name, fleet_faults(dset, snapshot))
    # Only a dry run could tell a webhook's changes from others.
    wanted = {name_of(obj): expected(obj, snapshot.lws[name_of(obj)].obj, [obj]) for obj in rendered}
    if names := differing_templates(snapshot, wanted):
        findings.at(document).warn(
            f"the set gives other pods than {series(names, most=3)} runs. Unless a webhook makes the "
            "difference, `apply` will refuse it",
            "check with `kubectl lws diff --live`, and put back what the controller has not rolled out",
        )
    return manifest
