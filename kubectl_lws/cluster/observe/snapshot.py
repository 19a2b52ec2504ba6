"""Everything that is known of one set at one moment."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from kubectl_lws import keys
from kubectl_lws.cluster.kube.resources import Key
from kubectl_lws.cluster.observe.evidence import Evidence
from kubectl_lws.cluster.observe.lws import LiveLws
from kubectl_lws.cluster.observe.memory import Memory, PrePulls
from kubectl_lws.cluster.observe.pods import Group, Pod, form_groups
from kubectl_lws.cluster.observe.takeover import Takeover
from kubectl_lws.cluster.state.codec import decode
from kubectl_lws.cluster.state.record import Analysis, Phase, PodHealth, Record
from kubectl_lws.objects import Obj, annotations_of


@dataclass(frozen=True, kw_only=True)
class Written:
    """What this run of the driver has already written. An admission webhook may change a write, and without
    this the driver would see a difference and repeat the write for ever."""

    # The UIDs of the LWS that have been given the rendered template.
    templates: frozenset[str] = frozenset()
    # By UID, the generation that an LWS had once it was given all its rendered values.
    restored: Mapping[str, int] = field(default_factory=dict)
    # By UID, the replicas that an LWS had when it was first seen, or when we last resized it.
    replicas: Mapping[str, int] = field(default_factory=dict)
    # The UIDs of the leader pods below the partition that have been deleted.
    recreated: frozenset[str] = frozenset()


@dataclass(frozen=True, kw_only=True)
class Snapshot:
    namespace: str
    name: str
    # When it was taken, in Unix seconds.
    at: float
    # Whether it comes only from the watches, which can stop without an error.
    cached: bool = False
    # The set's own LWS, by name.
    lws: dict[str, LiveLws] = field(default_factory=dict)
    # Every pod with the set's label, those of deleted LWS too.
    pods: list[Pod] = field(default_factory=list)
    # Recently deleted pods, in their last state. Only a watch sees them.
    departed: list[Pod] = field(default_factory=list)
    # The ConfigMap that holds the record.
    state: Obj | None = None
    lease: Obj | None = None
    # The DisaggregatedSet of that name in the cluster, which the upstream controller runs.
    upstream: Obj | None = None
    # Set before an imported set's first run. `lws` then shows the LWS as if they were already taken over.
    takeover: Takeover | None = None
    # The role scalers by name, once a driver watches them.
    scalers: dict[str, Obj] = field(default_factory=dict)
    # These four do not come from a watch. The driver fills them in. The first has the roles whose autoscaler
    # measures the load of the whole role.
    whole_load: frozenset[str] = frozenset()
    pod_groups: frozenset[str] = frozenset()
    written: Written = Written()
    pre_pulls: PrePulls = field(default_factory=PrePulls)
    # Why groups have no node. Empty until an `EvidenceReader` adds it.
    evidence: Evidence = field(default_factory=Evidence)
    # Empty outside the driver.
    memory: Memory = field(default_factory=Memory)

    @property
    def key(self) -> Key:
        return Key(namespace=self.namespace, name=self.name)

    @property
    def exists(self) -> bool:
        return bool(self.lws or self.state or self.upstream)

    @property
    def lws_pods(self) -> list[Pod]:
        """The pods of the LWS that still exist."""
        return [pod for live in self.lws.values() for pod in live.pods]

    @property
    def orphaned_groups(self) -> list[Group]:
        """The groups whose LWS has been deleted."""
        names = sorted({pod.lws for pod in self.pods if pod.lws} - self.lws.keys())
        by_lws = (form_groups((pod for pod in self.pods if pod.lws == name), 1) for name in names)
        return [group for groups in by_lws for group in groups.values()]

    def record(self) -> Record:
        return decode(self.state)

    def record_from_lws(self) -> Record:
        """Rebuilds what it can of a lost record from the annotations on the LWS."""
        for live in self.lws.values():
            if (phase := annotations_of(live.obj).get(keys.PHASE)) in (
                Phase.PROGRESSING,
                Phase.PAUSED,
                Phase.FAILED,
            ):
                return Record(
                    phase=phase, message=annotations_of(live.obj).get(keys.MESSAGE, ""), analysis=Analysis()
                )
        return Record()

    def pod_health(self) -> PodHealth:
        pods = self.lws_pods
        return PodHealth(
            ready=sum(pod.ready for pod in pods), troubled=sum(bool(pod.trouble) for pod in pods)
        )
