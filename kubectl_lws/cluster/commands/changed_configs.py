"""Warns of ConfigMaps and Secrets that have changed, since a rollback restores only pod templates."""

from kubectl_lws.cluster.kube.api import Api
from kubectl_lws.cluster.kube.errors import ApiError
from kubectl_lws.cluster.kube.resources import known_resource
from kubectl_lws.cluster.state.record import HistoryEntry
from kubectl_lws.model.mounts import configs_of_set
from kubectl_lws.model.types import DisaggregatedSet
from kubectl_lws.objects import Obj, dig
from kubectl_lws.text import series


def changed_configs(api: Api, dset: DisaggregatedSet, entry: HistoryEntry) -> list[str]:
    """Warnings for a rollback to `entry`, whose set is `dset`."""
    changed, gone, unread = [], [], []
    for config in sorted(configs_of_set(dset)):
        name = f"the {config.kind} {config.name}"
        try:
            obj = api.get(known_resource("v1", config.kind), dset.namespace, config.name)
        except ApiError:
            unread.append(name)
            continue
        if obj is None:
            gone.append(name)
        elif _last_change(obj) > entry.time:
            changed.append(name)
    warnings = {
        f"{series(changed)} changed after revision {entry.revision} was applied": changed,
        f"revision {entry.revision} names {series(gone)}, which the namespace lacks": gone,
        f"{series(unread)} may have changed, which cannot be seen without permission": unread,
    }
    return [f"{text}; going back restores only pod templates" for text, names in warnings.items() if names]


def _last_change(obj: Obj) -> str:
    """When the data last changed, according to managedFields."""
    writers = obj["metadata"].get("managedFields") or ()
    times = (w.get("time", "") for w in writers if {"f:data", "f:binaryData"} & set(dig(w, "fieldsV1") or ()))
    return str(max([obj["metadata"]["creationTimestamp"], *times]))
