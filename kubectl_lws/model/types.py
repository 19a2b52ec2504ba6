"""A validated DisaggregatedSet, with its options resolved."""

from typing import NamedTuple

from kubectl_lws import keys
from kubectl_lws.manifests.document import Document
from kubectl_lws.model.options import SIDE_BY_SIDE, Options
from kubectl_lws.model.values import Amount
from kubectl_lws.objects import Obj, annotate, dig, put, without


class Budget(NamedTuple):
    surge: int
    unavailable: int


class Role(NamedTuple):
    name: str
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

    def pinned(self, replicas: int) -> int:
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
        # A zero that was written stays, and the other budget gives way.
        if surge is None and unavailable is not None and not unavailable.value:
            return Budget(surge=1, unavailable=0)
        return Budget(surge=0, unavailable=1) if unavailable is None else default

    def ordinals(self) -> int:
        """How many groups can exist at once, surge included."""
        most = 1 if self.most is None else self.most
        return most and most + self.budget(most).surge


class Placement(NamedTuple):
    type: str
    topology: str


class DisaggregatedSet(NamedTuple):
    name: str
    namespace: str
    roles: tuple[Role, ...]
    slices: int
    placement: Placement | None
    options: Options
    # Never `auto`.
    strategy: str
    document: Document
    overrides: dict[str, str]
    # The autoscalers of the input that target its roles, by role.
    autoscalers: tuple[tuple[str, Document], ...]

    def lws_name(self, slice_index: int, role: Role) -> str:
        revision = f"{role.revision}-" if self.strategy == SIDE_BY_SIDE else ""
        return f"{self.name}-{slice_index}-{revision}{role.name}"

    def cohorts(self) -> list[tuple[Role, ...]]:
        """The roles that share a revision: those in lockstep first, then each other role alone."""
        together = tuple(role for role in self.roles if role.lockstep)
        return [together] * bool(together) + [(role,) for role in self.roles if not role.lockstep]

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
        return [put(data, ("metadata", "annotations"), kept), *(doc.data for _, doc in self.autoscalers)]


def group_size(spec: Obj) -> int:
    size: int = spec["leaderWorkerTemplate"].get("size", 1)
    return size


def is_hashed(spec: Obj) -> bool:
    return spec.get("groupIdentity") == "Hash"


def pod_templates(spec: Obj) -> dict[str, Obj]:
    """The pod templates of an LWS spec by field name, the leader's first."""
    template = spec["leaderWorkerTemplate"]
    return {field: template[field] for field in ("leaderTemplate", "workerTemplate") if field in template}
