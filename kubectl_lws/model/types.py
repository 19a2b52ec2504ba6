"""A validated DisaggregatedSet, with its options resolved."""

from itertools import groupby

from kubectl_lws import keys
from kubectl_lws.fast_typing import NamedTuple
from kubectl_lws.manifests.document import Document
from kubectl_lws.model.autoscalers import at_role_scaler, paused_replicas
from kubectl_lws.model.imported import Imported
from kubectl_lws.model.options import SIDE_BY_SIDE, Options
from kubectl_lws.model.values import Amount
from kubectl_lws.objects import Obj, Path, annotate, dig, labels_of, put, without

EXCLUSIVE_TYPES = ("ExclusiveSlice", "ExclusiveTopology")
DEFAULT_GRACE_PERIOD = 30


class Budget(NamedTuple):
    surge: int
    unavailable: int


class Role(NamedTuple):
    """What gets one LWS in each slice: a role, or one pool of a role that has `subRoles`."""

    # `<parent>-<pool>` for a pool, and otherwise the same as `parent`.
    name: str
    parent: str
    pool: str | None
    # Where the set has the role, and where it has the pool. Without a pool they are the same.
    path: Path
    pool_path: Path
    labels: dict[str, str]
    annotations: dict[str, str]
    # The LWS spec as written.
    spec: Obj
    # None for an External role, whose bounds then come from its autoscaler.
    replicas: int | None
    fewest: int
    most: int | None
    lockstep: bool
    pin: Amount
    max_surge: Amount | None
    max_unavailable: Amount | None
    revision: str = ""

    @property
    def template(self) -> Obj:
        template: Obj = self.spec["leaderWorkerTemplate"]
        return template

    @property
    def size(self) -> int:
        return group_size(self.spec)

    @property
    def hashed(self) -> bool:
        return is_hashed(self.spec)

    @property
    def exclusive(self) -> bool:
        """Whether each group gets a topology domain of its own."""
        by_field = dig(self.spec, "placementPolicy", "type") in EXCLUSIVE_TYPES
        return by_field or keys.EXCLUSIVE_TOPOLOGY in self.annotations

    @property
    def identity_labels(self) -> dict[str, str]:
        """The labels that name this role on its LWS and PodGroups. `keys.role_of` reads them."""
        return {keys.ROLE: self.parent, **({keys.POOL: self.pool} if self.pool else {})}

    def pinned(self, replicas: int) -> int:
        """How many groups its own partition holds back. `DisaggregatedSet.pinned` also covers a canary."""
        return min(replicas, self.pin.up(replicas))

    def budget(self, replicas: int) -> Budget:
        # With one replica, LWS's own default would be an outage.
        default = Budget(surge=1, unavailable=0) if replicas == 1 else Budget(surge=0, unavailable=1)
        surge, unavailable = self.max_surge, self.max_unavailable
        budget = Budget(
            surge=default.surge if surge is None else surge.up(replicas),
            unavailable=default.unavailable if unavailable is None else unavailable.down(replicas),
        )
        if budget.surge or budget.unavailable:
            return budget
        # Both came to zero. A zero that the user wrote stays, and the other budget becomes 1.
        if surge is None and unavailable is not None and not unavailable.value:
            return Budget(surge=1, unavailable=0)
        return Budget(surge=0, unavailable=1) if unavailable is None else default

    def ordinals(self) -> int:
        """How many groups can exist at once, surge included."""
        most = 1 if self.most is None else self.most
        return most and most + self.budget(most).surge


class SetPlacement(NamedTuple):
    type: str
    topology: str


class Canary(NamedTuple):
    # The share on the new revision, below 100.
    percent: int
    dimension: str

    @property
    def by_slices(self) -> bool:
        return self.dimension == "Slices"

    def updated(self, total: int) -> int:
        """How many of `total` groups or slices are updated. It rounds up, but leaves at least one old."""
        return max(0, min(total - 1, -(-total * self.percent // 100)))


class ScalingPolicy(NamedTuple):
    """Which changes of size are Immediate in a rollout."""

    up_at_once: bool = False
    down_at_once: bool = False


class DisaggregatedSet(NamedTuple):
    name: str
    namespace: str
    roles: tuple[Role, ...]
    slices: int
    placement: SetPlacement | None
    options: Options
    # Never `auto`.
    strategy: str
    document: Document
    overrides: dict[str, str]
    # The autoscalers of the input that target its roles, by role.
    autoscalers: tuple[tuple[str, Document], ...]
    canary: Canary | None = None
    scaling: ScalingPolicy = ScalingPolicy()
    # Whether another tool applies the render after the driver has ended, as Argo CD does after its hook.
    reapplied: bool = False
    imported: Imported | None = None

    def is_as_imported(self, role: Role) -> bool:
        return self.imported is not None and role.revision == self.imported.revision

    def revision_label(self, revision: str) -> str:
        """The pods of plain LWS have no revision label, which a query matches as the empty one."""
        return self.imported.label if self.imported and self.imported.revision == revision else revision

    @property
    def was_plain(self) -> bool:
        """Whether it was imported from plain LWS, whose Services select by their own label `app`."""
        return self.imported is not None and self.imported.plain

    def lws_name(self, slice_index: int, role: Role) -> str:
        keeps_name = self.strategy != SIDE_BY_SIDE or self.is_as_imported(role)
        if (
            self.imported
            and keeps_name
            and (name := self.imported.lws_name(self.name, slice_index, role.name))
        ):
            return name
        revision = f"{role.revision}-" if self.strategy == SIDE_BY_SIDE else ""
        return f"{self.name}-{slice_index}-{revision}{role.name}"

    def pod_labels(self, slice_index: int, role: Role) -> dict[str, str]:
        labels = {
            keys.APP: f"{self.name}-{slice_index}-{role.parent}",
            keys.NAME: self.name,
            keys.ROLE: role.parent,
            **({keys.SUBROLE: role.pool} if role.pool else {}),
            keys.SLICE: str(slice_index),
            keys.REVISION: role.revision,
        }
        if self.was_plain:
            return without(labels, keys.APP)
        if self.imported and self.imported.unsliced and self.is_as_imported(role) and slice_index == 0:
            return {**without(labels, keys.SLICE), keys.APP: f"{self.name}-{role.parent}"}
        return labels

    @property
    def lws_names(self) -> list[str]:
        return [self.lws_name(index, role) for index in range(self.slices) for role in self.roles]

    def cohorts(self) -> list[tuple[Role, ...]]:
        """The roles that share a revision: those in lockstep first, then each other role with its pools."""
        together = tuple(role for role in self.roles if role.lockstep)
        alone = groupby((role for role in self.roles if not role.lockstep), key=lambda role: role.parent)
        return ([together] if together else []) + [tuple(pools) for _, pools in alone]

    @property
    def parents(self) -> list[Role]:
        """One for each entry of `spec.roles`: the role, or its first pool, which has the same templates."""
        return [next(pools) for _, pools in groupby(self.roles, key=lambda role: role.path)]

    def parent_of(self, name: str) -> str:
        """The role of the pool `name`, guessed from the name if the pool is gone. Otherwise `name`."""
        for role in self.roles:
            if role.name == name:
                return role.parent
        parents = (role.parent for role in self.roles if f"{name}-".startswith(f"{role.parent}-"))
        return max(parents, key=len, default=name)

    @property
    def paused_sizes(self) -> dict[str, int]:
        """The External roles that their autoscaler holds at one size."""
        sizes = {role: paused_replicas(document.data) for role, document in self.autoscalers}
        return {role: size for role, size in sizes.items() if size is not None}

    @property
    def single_groups(self) -> list[str]:
        """The roles with only one group, which a canary cannot split."""
        return [role.name for role in self.roles if role.lockstep and role.replicas == 1]

    @property
    def gang_family(self) -> str | None:
        """The gang provider without its API version, so that an upgrade of the cluster restarts no pod."""
        return None if self.options.gang == "none" else self.options.gang.partition("-")[0]

    @property
    def has_pin(self) -> bool:
        return self.canary is not None or any(role.pin.value for role in self.roles)

    def pinned(self, slice_index: int, role: Role, replicas: int) -> int:
        """How many of `replicas` groups stay on the old revision, by the partition or the canary."""
        if self.canary is None or not role.lockstep:
            return role.pinned(replicas)
        if self.canary.by_slices:
            return 0 if slice_index < self.canary.updated(self.slices) else replicas
        return replicas if self.single_groups else replicas - self.canary.updated(replicas)

    @property
    def revision(self) -> str:
        """One hash, or several with commas where roles are outside lockstep."""
        return ",".join(cohort[0].revision for cohort in self.cohorts())

    @property
    def wave(self) -> str | None:
        wave: str | None = dig(self.document.data, "metadata", "annotations", keys.SYNC_WAVE)
        return wave

    def resolved(self) -> list[Obj]:
        """Manifests that give this set again with no flags: the set itself, then its autoscalers."""
        data = without(self.document.data, "status")
        metadata = {key: data["metadata"].get(key) for key in ("name", "namespace", "labels", "annotations")}
        data["metadata"] = {key: value for key, value in metadata.items() if value}
        data = annotate(data, {keys.PREFIX + name: text for name, text in self.overrides.items()})
        kept = without(data["metadata"]["annotations"], keys.LAST_APPLIED)
        scalers = (
            at_role_scaler(doc.data, keys.scaler_name(self.name, role)) for role, doc in self.autoscalers
        )
        return [put(data, ("metadata", "annotations"), kept), *scalers]


def group_size(spec: Obj) -> int:
    size: int = spec["leaderWorkerTemplate"].get("size", 1)
    return size


def is_hashed(spec: Obj) -> bool:
    return spec.get("groupIdentity") == "Hash"


def pod_templates(spec: Obj) -> dict[str, Obj]:
    """The pod templates of an LWS spec by field name, the leader's first."""
    template = spec["leaderWorkerTemplate"]
    return {field: template[field] for field in ("leaderTemplate", "workerTemplate") if field in template}


def is_prefill(role: str, spec: Obj) -> bool:
    """Whether a role works on a request only before decode: by llm-d's label, or else by its name."""
    leader = next(iter(pod_templates(spec).values()))
    name = labels_of(leader).get(keys.ROUTER_ROLE, role)
    return ("prefill" in name or "encode" in name) and "decode" not in name


def containers_of(pod: Obj) -> list[tuple[Path, Obj]]:
    """The init containers and containers of a pod's spec, each with its path there."""
    kinds = ("initContainers", "containers")
    return [((kind, index), each) for kind in kinds for index, each in enumerate(pod.get(kind, ()))]
