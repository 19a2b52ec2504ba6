"""Builds snapshots without a cluster, from objects shaped as the controllers leave them.

a, b = version("a"), version("b")
snapshot(lws(b, "prefill", [a, starting(b)], partition=1, initial=2), lws(b, "decode", [a, a], ...))
"""

from typing import NamedTuple

from kubectl_lws import keys
from kubectl_lws.cluster.clock import timestamp
from kubectl_lws.cluster.observe.lws import Leaders, LiveLws
from kubectl_lws.cluster.observe.pods import digest_pod
from kubectl_lws.cluster.observe.snapshot import Snapshot
from kubectl_lws.cluster.state import edits
from kubectl_lws.cluster.state.record import Phase, Record
from kubectl_lws.cluster.write.lws import held
from kubectl_lws.model.types import DisaggregatedSet
from kubectl_lws.objects import annotate, dig, labels_of, name_of
from kubectl_lws.render.core import render_set
from tests.support import pair, parsed

CREATED = "2026-01-02T03:04:05Z"
# Ten minutes after that.
NOW = 1767323645.0


def version(image, prefill=2, decode=2, **options):
    return parsed(pair(prefill, decode, image, namespace="test", **options))


class Slot(NamedTuple):
    """One group of one pod. Where a set is given in place of a slot, it means a Ready group of that set."""

    dset: DisaggregatedSet
    ready: bool = True
    # The reason for which its container waits.
    waiting: str = ""
    terminating: bool = False
    # When it became Ready or stopped being so, or if it is terminating, when its grace period ends.
    since: str = CREATED


def starting(dset):
    return Slot(dset=dset, ready=False)


def broken(dset, reason="ImagePullBackOff"):
    return Slot(dset=dset, ready=False, waiting=reason)


def terminating(dset):
    return Slot(dset=dset, terminating=True, since=timestamp(NOW + 30))


def _rendered(dset, role, slice_index):
    name = dset.lws_name(slice_index, next(each for each in dset.roles if each.name == role))
    return next(obj for obj in render_set(dset) if name_of(obj) == name)


def _pod(lws_name, ordinal, slot, role, slice_index):
    template = _rendered(slot.dset, role, slice_index)["spec"]["leaderWorkerTemplate"]["workerTemplate"]
    own = {keys.LWS_NAME: lws_name, keys.GROUP_INDEX: str(ordinal), keys.WORKER_INDEX: "0"}
    metadata = {
        "name": f"{lws_name}-{ordinal}",
        "namespace": slot.dset.namespace,
        "uid": f"{lws_name}-{ordinal}-{slot.dset.revision}",
        "creationTimestamp": CREATED,
        "labels": {**labels_of(template), **own},
        **({"deletionTimestamp": slot.since} if slot.terminating else {}),
    }
    status = {
        "phase": "Running",
        "conditions": [{"type": "Ready", "status": str(slot.ready), "lastTransitionTime": slot.since}],
        "containerStatuses": [
            {"name": "server", "state": {"waiting": {"reason": slot.waiting}} if slot.waiting else {}}
        ],
    }
    return digest_pod({"metadata": metadata, "spec": template["spec"], "status": status})


def lws(dset, role, groups, *, slice_index=0, replicas=None, partition=None, initial=None, **state):
    """An LWS with the template of `dset`, and `groups` in ordinal order. With `partition` it is held.

    `state` may have `annotations`, and `observed=False` for a spec that the controller has not seen yet.
    """
    obj = _rendered(dset, role, slice_index)
    name, replicas = name_of(obj), len(groups) if replicas is None else replicas
    spec = {**obj["spec"], "replicas": replicas}
    if partition is not None:
        spec = held(spec, replicas=replicas, partition=partition)
    obj = {
        **obj,
        "metadata": {**obj["metadata"], "uid": name, "generation": 2, "creationTimestamp": CREATED},
        "spec": spec,
        "status": {"observedGeneration": 2 if state.get("observed", True) else 1},
    }
    noted = {} if initial is None else {keys.INITIAL_REPLICAS: str(initial)}
    slots = [group if isinstance(group, Slot) else Slot(dset=group) for group in groups]
    pods = [_pod(name, ordinal, slot, role, slice_index) for ordinal, slot in enumerate(slots)]
    revision = labels_of(obj)[keys.REVISION]
    leaders = Leaders(
        replicas=replicas,
        partition=dig(spec, *keys.ROLLING, "partition") or 0,
        revision=revision,
        template_hash="",
        observed=True,
        uniform=all(pod.revision == revision for pod in pods),
    )
    return LiveLws(annotate(obj, {**noted, **state.get("annotations", {})}), leaders, pods)


def rolled_out(dset):
    """Every LWS of `dset`, as rendered and all Ready."""
    return [
        lws(dset, role.name, [dset] * role.replicas, slice_index=index)
        for index in range(dset.slices)
        for role in dset.roles
    ]


def snapshot(*lives, **fields):
    pods = [pod for live in lives for pod in live.pods]
    return Snapshot(
        namespace="test", name="llm", at=NOW, lws={live.name: live for live in lives}, pods=pods, **fields
    )


def applied(dset, record=None, *, ending=None):
    """The record once a driver has begun on `dset`, and with `ending` has left it in that phase."""
    record = record or Record()
    sizes = {**record.sizes, dset.revision: {role.name: role.replicas or role.fewest for role in dset.roles}}
    record = edits.begin(record, dset, sizes=sizes, targets={}, has_old_groups=True, now=NOW)
    return edits.set_phase(record, ending, "") if ending else record


def completed(dset, record=None):
    return applied(dset, record, ending=Phase.COMPLETE)
