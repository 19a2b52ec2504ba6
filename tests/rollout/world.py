"""A model of a set's LWS, groups and nodes. It shares no code with the planner: it is handed only the
replicas and partitions to set, as a cluster would be."""

from dataclasses import dataclass, field


@dataclass(eq=False)
class Group:
    revision: str
    ready: bool = False
    # Its pods are Ready, but have not been so for `min-ready`. It does not count yet, so `ready` is false.
    too_young: bool = False
    # Unready for so long that nothing is gained by keeping it.
    dead: bool = False
    # The node of each pod that has one.
    nodes: list = field(default_factory=list)
    placed: bool = True


@dataclass
class Lws:
    role: str
    slice: int
    revision: str
    hashed: bool = False
    initial: int | None = None
    groups: list = field(default_factory=list)
    # The revision of the last update that completed, which groups below the partition are created on.
    held: str | None = None
    extra: bool = False

    def removal_order(self):
        newest_first = self.groups[::-1]
        return (
            sorted(newest_first, key=lambda g: (g.ready, g.placed, not g.dead))
            if self.hashed
            else newest_first
        )

    def set(self, replicas, partition=None, recreate=()):
        going = self.removal_order()[: max(0, len(self.groups) - replicas)]
        groups = [group for group in self.groups if group not in going]
        groups += [
            Group(self.held if n < (partition or 0) else self.revision) for n in range(len(groups), replicas)
        ]
        if partition is not None:
            groups[partition:] = [
                g if g.revision == self.revision else Group(self.revision) for g in groups[partition:]
            ]
        for ordinal in recreate:
            assert ordinal < partition
            groups[ordinal] = Group(self.held)
        self.groups = groups


class Nodes:
    """Places pods one at a time, in an order that `rng` chooses, as a scheduler without gangs may."""

    def __init__(self, sizes, rng, is_quota=False):
        self.sizes, self.rng, self.is_quota = list(sizes), rng, is_quota

    def schedule(self, pods_of):
        """`pods_of` has the GPUs of each pod, for every group."""
        free = list(self.sizes)
        for group, pods in pods_of.items():
            for node, size in zip(group.nodes, pods, strict=False):
                free[node] -= size
        pending = [group for group, pods in pods_of.items() for _ in pods[len(group.nodes) :]]
        self.rng.shuffle(pending)
        for group in pending:
            size = pods_of[group][len(group.nodes)]
            if fitting := [node for node, left in enumerate(free) if left >= size]:
                # The emptiest node, as kube-scheduler prefers, is the choice that fragments most.
                group.nodes.append(max(fitting, key=free.__getitem__))
                free[group.nodes[-1]] -= size
        for group, pods in pods_of.items():
            group.placed = len(group.nodes) == len(pods)

    def pack(self, pods_of):
        """The fleet before the rollout: large pods first, each on the first node that has room."""
        free = list(self.sizes)
        for group, pods in sorted(pods_of.items(), key=lambda entry: -entry[1][0]):
            for size in pods:
                group.nodes.append(next(node for node, left in enumerate(free) if left >= size))
                free[group.nodes[-1]] -= size
