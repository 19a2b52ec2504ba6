"""The mode for `driver=background`: the sync does not wait for the driver, and Argo CD writes no LWS."""

from kubectl_lws import keys
from kubectl_lws.cluster.argocd.hook import hook_by_hand
from kubectl_lws.cluster.driver.mode import Mode
from kubectl_lws.cluster.kube.api import Api
from kubectl_lws.cluster.kube.resources import CONFIG_MAPS, Key
from kubectl_lws.cluster.observe.snapshot import Snapshot
from kubectl_lws.cluster.pod.mode import InPod
from kubectl_lws.cluster.pod.owners import find_rbac_owners, rbac_owners_of
from kubectl_lws.errors import ClusterError
from kubectl_lws.model.autoscalers import scale_target
from kubectl_lws.model.types import DisaggregatedSet
from kubectl_lws.objects import (
    Obj,
    annotate,
    annotations_of,
    api_group,
    dig,
    labels_of,
    name_of,
    namespace_of,
    put,
    without,
)
from kubectl_lws.render.job import HASH_FILE, TRACKED_FILE
from kubectl_lws.render.protection import NO_PRUNE, protections, with_sync_options
from kubectl_lws.render.waves import PRUNE_LAST


class BesideArgoCD(Mode):
    """Marks what it writes as part of the Application. Used directly for commands that a person runs."""

    # The driver applies the autoscalers. If Argo CD did, self-heal would undo their freeze.
    applies_other_objects = True
    applies_budgets = False

    def __init__(self, source: Obj, rbac_owners: list[Obj]) -> None:
        """`source` is the Job's ConfigMap, and `rbac_owners` are owner references."""
        self._source, self.rbac_owners = source, rbac_owners
        self.input_hash: str | None = dig(source, "data", HASH_FILE)
        # The LWS of the set in git. A rollback makes others, which Argo CD would prune if it tracked them.
        self.tracked = frozenset((dig(source, "data", TRACKED_FILE) or "").split())

    def mark(self, obj: Obj, dset: DisaggregatedSet) -> Obj:
        if scale_target(obj, keys.LWS_KIND):
            return self._tracked(obj)
        if obj["kind"] == keys.LWS_KIND:
            obj = annotate(obj, {keys.DRIVER: keys.BACKGROUND})
            if name_of(obj) in self.tracked:
                # If git drops this LWS, PruneLast delays its pruning until the next driver has given it
                # owners.
                return self._tracked(
                    obj if NO_PRUNE in protections(obj) else with_sync_options(obj, PRUNE_LAST)
                )
        return put(obj, ("metadata", "ownerReferences"), self.rbac_owners)

    def _tracked(self, obj: Obj) -> Obj:
        """`obj` with an Argo CD tracking label or annotation, whichever the Job's ConfigMap has."""
        marks = annotations_of(self._source)
        if keys.TRACKING_ID not in marks:
            labels = without(labels_of(self._source), keys.NAME, keys.MANAGED_BY)
            return put(obj, ("metadata", "labels"), {**labels, **labels_of(obj)})
        app = marks[keys.TRACKING_ID].partition(":")[0]
        tracking = f"{app}:{api_group(obj)}/{obj['kind']}:{namespace_of(self._source)}/{name_of(obj)}"
        installation = {key: marks[key] for key in (keys.INSTALLATION_ID,) if key in marks}
        return annotate(obj, {keys.TRACKING_ID: tracking, **installation})


class Background(BesideArgoCD, InPod):
    """The mode of the Job and of its watcher."""

    def __init__(self, api: Api, key: Key) -> None:
        name = keys.base_name(key.name)
        if (source := api.get(CONFIG_MAPS, key.namespace, name)) is None:
            raise ClusterError(f"the Job's ConfigMap {name} is missing; sync the whole Application")
        super().__init__(source, find_rbac_owners(api, key.namespace, key.name))


def background_by_hand(api: Api, snapshot: Snapshot) -> Mode | None:
    """None unless the set uses `driver=background`. The owner references are copied from the record, since a
    person may not be allowed to read the owners themselves."""
    if not (rbac_owners := rbac_owners_of(snapshot.state or {}, snapshot.name)):
        return None
    source = api.get(CONFIG_MAPS, snapshot.namespace, keys.base_name(snapshot.name))
    return BesideArgoCD(source, rbac_owners) if source and dig(source, "data", HASH_FILE) else None


def mode_by_hand(api: Api, snapshot: Snapshot) -> Mode:
    """For a person's command on a set that Argo CD may manage."""
    return background_by_hand(api, snapshot) or hook_by_hand(snapshot) or Mode()
