"""Judges a rollout by its own watch on the pods. It shares no code with the product."""

import threading
from collections import Counter, defaultdict
from fractions import Fraction
from typing import NamedTuple

from tests.cluster.client import path_of, until

SET, LWS = "disaggregatedset.x-k8s.io/", "leaderworkerset.sigs.k8s.io/"
TEMPLATE = "template-revision-hash"


def label(pod, key):
    """The pods of a plain LWS have their role as their `app`."""
    labels = pod["metadata"].get("labels", {})
    found = labels.get(SET + key if key in ("role", "revision", "slice") else LWS + key)
    return labels.get("app") if found is None and key == "role" else found


def image_of(pod):
    return pod["spec"]["containers"][0]["image"]


class Moment(NamedTuple):
    """Groups by role and image: those that exist, and those that are Ready."""

    issued: Counter
    ready: Counter

    def total(self, role):
        return sum(n for (name, _), n in self.issued.items() if name == role)

    def usable(self, role, roles):
        images = {image for _, image in self.ready}
        return sum(
            self.ready[role, image] for image in images if all(self.ready[other, image] for other in roles)
        )

    def gap(self, image, sizes):
        shares = [min(1, Fraction(self.issued[role, image], size)) for role, size in sizes.items()]
        return max(shares) - min(shares)


class Removal(NamedTuple):
    pod: dict
    after: Moment


class Judge:
    """Tests give all roles of a revision one image, which so names the revision, unless `name_of` does."""

    def __init__(self, client, namespace, name_of=image_of):
        self.client, self.namespace, self.name_of = client, namespace, name_of
        self.pods, self.created, self.moments, self.version = {}, {}, [], 0
        # The leaders that were Ready until someone deleted them. Evictions are not among them.
        self.removed = []
        self.closed = threading.Event()
        client.watch(path_of("pods", namespace), self._observe, self.closed)

    def _observe(self, kind, pod):
        uid = pod["metadata"]["uid"]
        if label(pod, "name"):
            if uid not in self.pods:
                self.created[uid] = pod
            before, self.pods[uid] = self.pods.get(uid), pod
            if kind == "DELETED":
                del self.pods[uid]
            self.moments.append(self._count())
            if (
                before
                and _is_serving_leader(before)
                and "deletionTimestamp" in pod["metadata"]
                and not _is_evicted(pod)
            ):
                self.removed.append(Removal(pod=pod, after=self.now))

    def _count(self):
        groups = defaultdict(list)
        for pod in self.pods.values():
            groups[label(pod, "name"), label(pod, "group-index") or pod["metadata"]["uid"]].append(pod)
        moment = Moment(Counter(), Counter())
        for pods in groups.values():
            alive = [pod for pod in pods if "deletionTimestamp" not in pod["metadata"]]
            for leader in (pod for pod in alive if label(pod, "worker-index") == "0"):
                key = label(leader, "role"), self.name_of(leader)
                # A replaced leader's workers stay until they are collected, and do not serve the new one.
                own = (p for p in alive if label(p, TEMPLATE) == label(leader, TEMPLATE))
                ready = [p for p in own if _ready_condition(p).get("status") == "True"]
                moment.issued[key] += 1
                moment.ready[key] += len(ready) >= int(leader["metadata"]["annotations"][LWS + "size"])
        return moment

    def catch_up(self):
        def current():
            listed = [
                pod
                for pod in self.client.must("GET", path_of("pods", self.namespace))["items"]
                if label(pod, "name")
            ]
            versions = (
                {pod["metadata"]["resourceVersion"] for pod in pods}
                for pods in (listed, list(self.pods.values()))
            )
            return next(versions) == next(versions)

        until(current, "the judge's watch")

    @property
    def now(self):
        return self.moments[-1] if self.moments else Moment(Counter(), Counter())

    def start(self):
        """Forget everything up to here."""
        self.catch_up()
        self.moments, self.created, self.removed = self.moments[-1:], {}, []

    def await_groups(self, image, *, ready=False, **counts):
        def reached():
            return all(
                (self.now.ready if ready else self.now.issued)[role, image] == n for role, n in counts.items()
            )

        until(reached, lambda: f"{counts} of {image}; there are {self.now}")

    def started(self, image=None):
        """The leaders created since `start`."""
        self.catch_up()
        return [
            pod
            for pod in self.created.values()
            if label(pod, "worker-index") == "0" and image in (None, image_of(pod))
        ]

    def assert_budgets(self, **bounds):
        """Each role's floor of usable groups and ceiling of groups, at every event since `start`."""
        self.catch_up()
        for moment in self.moments:
            for role, (floor, ceiling) in bounds.items():
                assert moment.total(role) <= ceiling, (role, moment)
                assert moment.usable(role, bounds) >= floor, (role, moment)

    def assert_prefill_went_first(self, image):
        """The router refuses the requests of a revision that loses its last decode group before prefill."""
        self.catch_up()
        *_, last = (
            after
            for pod, after in self.removed
            if (label(pod, "role"), self.name_of(pod)) == ("decode", image)
        )
        assert (last.ready["prefill", image], last.ready["decode", image]) == (0, 0), last

    def assert_no_ready_group_removed_beyond(self, image, sizes, floors):
        """For a rollout away from `image` in which old groups fail at random. A failure can come between a
        decision and its write, so a failed group counts as if it served, and only a removed one does not."""
        self.catch_up()
        gone = {role: set() for role in sizes}
        for pod, after in (removal for removal in self.removed if image_of(removal.pod) == image):
            role = label(pod, "role")
            gone[role].add(pod["metadata"]["name"])
            new = Counter({key: n for key, n in after.ready.items() if key[1] != image})
            assert (
                sizes[role] - len(gone[role]) + after._replace(ready=new).usable(role, sizes) >= floors[role]
            ), after

    def assert_only(self, image, **counts):
        self.catch_up()
        assert +self.now.issued == +self.now.ready == {(role, image): n for role, n in counts.items()}
        assert not [pod for pod in self.pods.values() if "deletionTimestamp" in pod["metadata"]]


def _is_serving_leader(pod):
    alive = "deletionTimestamp" not in pod["metadata"]
    return alive and label(pod, "worker-index") == "0" and _ready_condition(pod).get("status") == "True"


def _is_evicted(pod):
    return any(condition["type"] == "DisruptionTarget" for condition in pod["status"].get("conditions", ()))


def _ready_condition(pod):
    return next((c for c in pod["status"].get("conditions", ()) if c["type"] == "Ready"), {})
