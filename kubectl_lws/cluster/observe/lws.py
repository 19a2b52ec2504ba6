"""One live LWS with its leader StatefulSet and its groups, and how the planner should count them."""

import re
from functools import cached_property
from typing import NamedTuple

from kubectl_lws import keys
from kubectl_lws.cluster.observe.pods import Group, Pod, form_groups
from kubectl_lws.model.types import group_size, is_hashed
from kubectl_lws.objects import Obj, annotations_of, dig, labels_of, name_of
from kubectl_lws.rollout.groups.fleet import EARLIER


class Leaders(NamedTuple):
    """What we keep of the StatefulSet that makes an LWS's leader pods."""

    replicas: int
    partition: int
    revision: str
    template_hash: str
    observed: bool
    # Whether currentRevision equals updateRevision, so that pods below the partition get the new template
    # too.
    uniform: bool
    # `status.currentRevision`: the template from which pods below the partition are created.
    current_revision: str = ""


def digest_leaders(sts: Obj) -> Leaders:
    status, template = sts.get("status") or {}, sts["spec"]["template"]
    return Leaders(
        replicas=sts["spec"]["replicas"],
        partition=dig(sts, "spec", "updateStrategy", "rollingUpdate", "partition") or 0,
        revision=labels_of(template).get(keys.REVISION, ""),
        template_hash=labels_of(template).get(keys.TEMPLATE_HASH, ""),
        observed=status.get("observedGeneration") == sts["metadata"]["generation"],
        uniform=status.get("currentRevision") == status.get("updateRevision"),
        current_revision=status.get("currentRevision", ""),
    )


class Slot(NamedTuple):
    """One of an LWS's replicas, whether or not it has pods."""

    # The key in `LiveLws.groups`. Empty for a Hash replica that has no pod.
    group: str
    revision: str
    ready: bool


class NotedSize(NamedTuple):
    """An External role's LWS during a rollout: the replicas that the driver last gave it."""

    # Those that the planner sees, and above them those that were added for the load and have no nodes yet.
    counted: int
    requested: int

    @property
    def replicas(self) -> int:
        return self.counted + self.requested

    def __str__(self) -> str:
        return f"{self.counted}+{self.requested}"


class LiveLws:
    def __init__(self, obj: Obj, leaders: Leaders | None, pods: list[Pod]) -> None:
        self.obj, self.leaders, self.pods = obj, leaders, pods
        self.name, self.spec = name_of(obj), obj["spec"]
        self.uid: str = obj["metadata"]["uid"]
        self.generation: int = obj["metadata"]["generation"]
        self.revision = labels_of(obj).get(keys.REVISION, "")
        self.role = keys.role_of(labels_of(obj))
        index = labels_of(obj).get(keys.SLICE, "0")
        self.slice = int(index) if index.isdecimal() else 0
        self.created: str = obj["metadata"]["creationTimestamp"]
        self.replicas: int = self.spec.get("replicas", 1)
        self.rolling: Obj = dig(self.spec, *keys.ROLLING) or {}
        self.partition: int = self.rolling.get("partition", 0)
        self.hashed = is_hashed(self.spec)
        self.deleted = "deletionTimestamp" in obj["metadata"]
        initial = annotations_of(obj).get(keys.INITIAL_REPLICAS, "")
        self.initial = int(initial) if initial.isdecimal() else None
        noted = re.fullmatch(r"(\d{1,9})\+(\d{1,9})", annotations_of(obj).get(keys.REPLICAS, ""))
        self.noted = NotedSize(*map(int, noted.groups())) if noted else None
        self.requested = self.noted.requested if self.noted and self.noted.replicas == self.replicas else 0
        self.counted = self.replicas - self.requested

    def with_spec(self, spec: Obj) -> "LiveLws":
        return LiveLws({**self.obj, "spec": spec}, self.leaders, self.pods)

    @property
    def role_names(self) -> tuple[str, str]:
        """As a person may name its role: with its pool, if it has one, and without."""
        return self.role, labels_of(self.obj).get(keys.ROLE, self.role)

    @cached_property
    def replicas_managers(self) -> dict[str, str]:
        """The field managers of `replicas`, each with the subresource that it wrote through."""
        entries = self.obj["metadata"].get("managedFields") or ()
        return {
            entry.get("manager", ""): entry.get("subresource", "")
            for entry in entries
            if dig(entry, "fieldsV1", "f:spec", "f:replicas") is not None
        }

    @property
    def scaled_by(self) -> str | None:
        """Who last changed `replicas`, if that was through the scale subresource."""
        return next((name for name, through in self.replicas_managers.items() if through == "scale"), None)

    @property
    def resized_by_us(self) -> bool:
        return self.replicas_managers.get(keys.TOOL) == ""

    @cached_property
    def groups(self) -> dict[str, Group]:
        return form_groups(self.pods, group_size(self.spec))

    def revision_of(self, leader: Pod) -> str:
        """The group's revision, with `*` added if it predates an edit of the template by hand.

        Such an edit leaves our revision label as it was, but changes LWS's own template hash.
        """
        known = self.leaders and self.leaders.revision == self.revision and leader.template_hash
        edited = known and self.leaders and self.leaders.template_hash not in ("", leader.template_hash)
        return f"{leader.revision}*" if edited and leader.revision == self.revision else leader.revision

    def leader_at(self, ordinal: int) -> Pod | None:
        group = self.groups.get(str(ordinal))
        return group.leader if group else None

    @cached_property
    def released(self) -> list[Pod]:
        """Leaders of an old revision at or above the partition, which are due to be replaced."""
        leaders = (
            () if self.hashed else filter(None, map(self.leader_at, range(self.partition, self.replicas)))
        )
        return [leader for leader in leaders if self.revision_of(leader) != self.revision]

    @cached_property
    def held(self) -> str | None:
        """The revision that a group below the partition gets if it is recreated. None if no pod shows it."""
        if self.leaders is None or self.leaders.uniform:
            return self.revision
        current = self.leaders.current_revision
        leaders = (
            pod for pod in self.pods if pod.is_leader and current and pod.controller_revision == current
        )
        return next(map(self.revision_of, leaders), None)

    @cached_property
    def slots(self) -> list[Slot]:
        """One for each replica, ordered so that a scale-down removes from the end.

        A missing group has the revision that it will be created with, or EARLIER if this LWS does not show
        it.
        """
        if self.hashed:
            return self._hashed_slots()
        leaders = [self.leader_at(ordinal) for ordinal in range(self.replicas)]
        # A group that has used up maxGroupRestarts stays terminating until the partition drops to its
        # ordinal.
        kept = {pod.group: pod for pod in self.pods if pod.is_leader and pod.given_up}
        leaders = [leader or kept.get(str(ordinal)) for ordinal, leader in enumerate(leaders)]
        revisions = [leader and self.revision_of(leader) for leader in leaders]
        held = self.held or next((name for name in revisions if name and name != self.revision), EARLIER)
        slots = []
        for ordinal, revision in enumerate(revisions):
            key = str(ordinal)
            if revision == self.revision or (revision and ordinal < self.partition):
                slots.append(Slot(group=key, revision=revision, ready=self.groups[key].ready))
            else:
                coming = self.revision if ordinal >= self.partition else held
                slots.append(Slot(group=key, revision=coming, ready=False))
        return slots

    def _hashed_slots(self) -> list[Slot]:
        """Hash groups have no ordinals, so order them as a ReplicaSet does: Ready, scheduled, oldest."""
        led = [group for group in self.groups.values() if group.leader]
        led.sort(key=lambda group: min(pod.placement.created for pod in group.pods))
        led.sort(key=lambda group: sum(not pod.placement.placed for pod in group.pods))
        led.sort(key=lambda group: not group.ready)
        slots = [Slot(group=group.key, revision=self.revision, ready=group.ready) for group in led]
        missing = Slot(group="", revision=self.revision, ready=False)
        return slots[: self.replicas] + [missing] * (self.replicas - len(slots))

    def pods_of(self, slot: Slot) -> list[Pod]:
        """The slot's pods, without terminating ones of another revision that had the same ordinal."""
        group = self.groups.get(slot.group) if slot.group else None
        return [pod for pod in group.pods if pod.revision == slot.revision.removesuffix("*")] if group else []

    @cached_property
    def surplus(self) -> list[Group]:
        """The groups in excess of `replicas`, terminating or not."""
        if self.hashed:
            return sorted(self.groups.values(), key=lambda group: group.leader is None)[self.replicas :]
        return [
            group
            for index, group in self.groups.items()
            if not index.isdecimal() or int(index) >= self.replicas
        ]

    @cached_property
    def leaving(self) -> list[Pod]:
        """The leaders that the spec no longer keeps, and that have yet to start terminating."""
        kept = set() if self.deleted else {slot.group for slot in self.slots}
        return self.released + [g.leader for g in self.groups.values() if g.leader and g.key not in kept]

    def stuck_pods(self, now: float) -> list[Pod]:
        """One pod of each group that is stuck terminating."""
        return [pod for group in self.groups.values() if (pod := group.stuck_pod(now))]

    @cached_property
    def unsettled(self) -> str | None:
        """What the controllers still have to do after the last write, or None. Until they have, the pods do
        not reflect the spec, and the planner must not count them."""
        if self.deleted:
            return f"waiting for {self.name} to be deleted"
        if dig(self.obj, "status", "observedGeneration") != self.generation:
            return (
                "waiting for the LWS controller (v0.9.0 or later) "
                f"to observe generation {self.generation} of {self.name}"
            )
        leaders = self.leaders
        if not self.hashed and not (
            leaders
            and leaders.observed
            and leaders.replicas == self.replicas
            and leaders.revision == self.revision
            and (leaders.uniform or self.partition <= leaders.partition <= max(self.replicas, self.partition))
        ):
            return f"waiting for the StatefulSet {self.name} to follow its LWS"
        if any(group.leader for group in self.surplus):
            return f"waiting for the removed groups of {self.name} to start terminating"
        return None
