"""What has been changed on a set's LWS since its rollout ended."""

from collections.abc import Mapping, Sequence

from kubectl_lws.cluster.observe.drift import template_differs
from kubectl_lws.cluster.observe.expected import expected
from kubectl_lws.cluster.state.record import Phase
from kubectl_lws.cluster.status.summary import Summary
from kubectl_lws.model.types import containers_of, pod_templates
from kubectl_lws.objects import Obj, name_of
from kubectl_lws.render.core import render_set
from kubectl_lws.text import series


def drift_of(summary: Summary, answers: Mapping[str, Sequence[Obj]]) -> list[str]:
    """`answers` are the results of dry runs, by role."""
    dset, found = summary.desired.dset, []
    for rendered in render_set(dset) if dset and summary.record.finished else ():
        live = summary.snapshot.lws.get(name_of(rendered))
        if live is None or rendered["kind"] != live.obj["kind"]:
            continue
        if template_differs(live.obj, wanted := expected(rendered, live.obj, answers.get(live.role, ()))):
            images = sorted(_images(live.obj) - _images(wanted))
            found.append(
                f"the template of {live.name} was edited{f' to run {series(images)}' if images else ''}"
            )
        replicas = rendered["spec"].get("replicas", live.replicas)
        if replicas != live.replicas and summary.record.phase == Phase.COMPLETE:
            found.append(f"{live.name} was scaled from {replicas} to {live.replicas}")
    return found


def _images(lws: Obj) -> set[str]:
    templates = pod_templates(lws["spec"]).values()
    return {each.get("image", "") for template in templates for _, each in containers_of(template["spec"])}
