"""The two ends of an LWS's rollout. `hold` gives it the new template without restarting anything, and
`restore` gives it the rendered values once its groups have moved."""

from kubectl_lws import keys
from kubectl_lws.cluster.driver.actions import Action, CreateLws, Hold, PatchLws, ProvidePodGroups, Restore
from kubectl_lws.cluster.driver.rendered import RenderedSet
from kubectl_lws.cluster.observe import drift
from kubectl_lws.cluster.observe.lws import LiveLws
from kubectl_lws.cluster.observe.snapshot import Snapshot, Written
from kubectl_lws.cluster.write.lws import Metadata, change_of, held
from kubectl_lws.cluster.write.owners import owners_with
from kubectl_lws.objects import Obj, annotate, labels_of, owned_by, put
from kubectl_lws.render.lws import at_full_size
from kubectl_lws.rollout.groups.cohorts import Cohort


def hold(wanted: RenderedSet, cohort: Cohort, snapshot: Snapshot) -> list[Action]:
    """Gives each role its PodGroups, and an LWS that has the new template."""
    actions: list[Action] = []
    for slice_role, role in zip(cohort.slice_roles, cohort.state.roles, strict=True):
        if slice_role.role is None:
            continue
        live = snapshot.lws.get(slice_role.name)
        whole = live is None and not (cohort.state.order or cohort.state.added)
        replicas = role.target if whole else 0
        actions.append(ProvidePodGroups(slice=cohort.slice, role=slice_role.role, ordinals=replicas))
        if live is None:
            initial = 0 if cohort.state.added else role.target
            actions.append(_create(wanted, wanted.lws[slice_role.name], replicas, None if whole else initial))
        elif not live.deleted and _needs_hold(wanted, live, snapshot.written):
            actions.append(_hold(wanted, live))
    return actions


def _create(wanted: RenderedSet, rendered: Obj, replicas: int, initial: int | None) -> CreateLws:
    """Outside a rollout an LWS starts whole, and has no `initial`. In one it starts empty, and with no pin of
    its own, and the planner grows it."""
    obj = annotate(put(rendered, ("spec", "replicas"), replicas), wanted.progressing)
    if initial is not None:
        obj = annotate(
            put(obj, ("spec", *keys.ROLLING, "partition"), 0), {keys.INITIAL_REPLICAS: str(initial)}
        )
    return CreateLws(obj=owned_by(obj, wanted.owner))


def _needs_hold(wanted: RenderedSet, live: LiveLws, written: Written) -> bool:
    if live.revision != labels_of(wanted.lws[live.name])[keys.REVISION]:
        return True
    if live.uid not in written.templates and drift.template_differs(live.obj, wanted.expected(live)):
        return True
    # It has the template already, from a plain `kubectl apply`, and LWS is rolling it at its own pace.
    return live.initial is None and (bool(live.released) or _with_own_surge(live) > live.replicas)


def _with_own_surge(live: LiveLws) -> int:
    """The replicas, with the surge groups that LWS itself has added."""
    leaders = live.leaders
    surging = leaders and live.rolling.get("maxSurge") and not leaders.uniform
    return max(live.replicas, leaders.replicas) if leaders and surging else live.replicas


def _hold(wanted: RenderedSet, live: LiveLws) -> Hold:
    rendered, replicas = wanted.expected(live), _with_own_surge(live)
    if live.hashed:
        spec = {**rendered["spec"], "replicas": replicas}
    else:
        spec = held(rendered["spec"], replicas=replicas, partition=replicas)
    initial = str(live.replicas if live.initial is None else live.initial)
    annotations = {**wanted.progressing, keys.INITIAL_REPLICAS: initial}
    return Hold(live=live, change=change_of(live, spec=spec, annotations=annotations, rendered=rendered))


def restore(wanted: RenderedSet, cohort: Cohort, snapshot: Snapshot) -> list[Action]:
    """After this, a plain `kubectl apply` of the render changes nothing."""
    patches: list[PatchLws] = []
    for slice_role, role in zip(cohort.slice_roles, cohort.state.roles, strict=True):
        # Under a side-by-side pin, the old LWS and the new one both note the size that they share.
        shared = {
            keys.INITIAL_REPLICAS: str(role.target or role.size) if slice_role.draining and role.old else None
        }
        for live in (snapshot.lws[member.name] for member in slice_role.draining if role.old):
            owners = owners_with(live.obj, wanted.dset.name, wanted.owner) if wanted.owner else None
            patches.append(PatchLws(live=live, change=change_of(live, annotations=shared, owners=owners)))
        if slice_role.role:
            live = snapshot.lws[slice_role.name]
            rendered = wanted.expected(live)
            if cohort.ignores_canary:
                rendered = at_full_size(rendered, slice_role.role)
            annotations = {**shared, keys.EXTRA_GROUP: None}
            patches.append(_restore(wanted, live, rendered, annotations, snapshot.written))
    return [patch for patch in patches if patch.change]


def _restore(
    wanted: RenderedSet, live: LiveLws, rendered: Obj, annotations: Metadata, written: Written
) -> Restore:
    owners = owners_with(live.obj, wanted.dset.name, None)
    if written.restored.get(live.uid) == live.generation:
        return Restore(live=live, change=change_of(live, annotations=annotations, owners=owners))
    # An External role's render has no replicas, so the live ones stay.
    spec = {"replicas": live.replicas, **rendered["spec"]} if drift.spec_differs(live.obj, rendered) else None
    annotations = {**annotations, **drift.replicas_let_go(live.obj, rendered)}
    change = change_of(live, spec=spec, annotations=annotations, rendered=rendered, owners=owners)
    return Restore(live=live, change=change)
