"""Kubernetes Events, which `kubectl describe` shows."""

from contextlib import suppress

from kubectl_lws import keys
from kubectl_lws.cluster.clock import timestamp
from kubectl_lws.cluster.kube.api import Api
from kubectl_lws.cluster.kube.errors import ApiError, NoAnswer
from kubectl_lws.cluster.kube.resources import EVENTS, Key
from kubectl_lws.objects import Obj, dig, name_of


def record_event(api: Api, key: Key, subject: Obj, reason: str, message: str, *, warning: bool) -> None:
    """An Event about `subject`, which belongs to the set `key`."""
    now = api.clock.now()
    event = {
        # Names sort by time, as client-go's do.
        "metadata": {
            "name": f"{key.name}.{int(now * 1e9):x}",
            "labels": keys.owned_labels(key.name),
        },
        "involvedObject": {
            "apiVersion": subject["apiVersion"],
            "kind": subject["kind"],
            "name": name_of(subject),
            "namespace": key.namespace,
            "uid": dig(subject, "metadata", "uid"),
        },
        "type": "Warning" if warning else "Normal",
        "reason": reason,
        "message": message[:1000],
        "source": {"component": keys.TOOL},
        "firstTimestamp": timestamp(now),
        "lastTimestamp": timestamp(now),
        "count": 1,
    }
    # An Event must neither fail the rollout nor hold it up.
    with suppress(ApiError, NoAnswer):
        api.variant(patience=0).create(EVENTS, key.namespace, event)
