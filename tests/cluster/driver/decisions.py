"""Calls `decide` on a snapshot, and reads its actions."""

from kubectl_lws import keys
from kubectl_lws.cluster.driver import actions
from kubectl_lws.cluster.driver.decide import decide
from kubectl_lws.cluster.driver.rendered import rendered_set
from kubectl_lws.cluster.state.edits import note_served
from kubectl_lws.cluster.state.record import Record
from kubectl_lws.objects import dig
from kubectl_lws.render.core import render_set
from tests.cluster.snapshots import NOW, lws, snapshot, version

ROLES = ("prefill", "decode")
A, B = version("a"), version("b")


def decision(dset, *lives, record=None, now=NOW, owner=None, **fields):
    wanted = rendered_set(dset, render_set(dset), owner)
    # Otherwise every decision would begin by noting which revisions have served.
    revisions = {slot.revision for live in lives for slot in live.slots if slot.ready}
    return decide(wanted, snapshot(*lives, **fields), note_served(record or Record(), revisions), now)


def both(dset, groups, **state):
    return [lws(dset, role, groups, **state) for role in ROLES]


def of_type(decided, kind):
    return [action for action in decided.actions if isinstance(action, kind)]


def writes(decided):
    """Making sure of the PodGroups is part of every pass."""
    return [action for action in decided.actions if not isinstance(action, actions.ProvidePodGroups)]


def settings(decided, kind):
    """By LWS: its replicas and partition."""
    specs = {patch.live.name: patch.change.spec for patch in of_type(decided, kind)}
    return {
        name: f"{spec['replicas']}/{dig(spec, *keys.ROLLING, 'partition')}" for name, spec in specs.items()
    }
