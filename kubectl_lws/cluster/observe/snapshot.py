"""Everything that is known of one set at one moment."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from kubectl_lws import keys
from kubectl_lws.cluster.kube.resources import Key
from kubectl_lws.cluster.observe.evidence import Evidence
from kubectl_lws.cluster.observe.lws import LiveLws
from kubectl_lws.cluster.observe.memory import Memory
from kubectl_lws.cluster.observe.pods import Group, Pod, form_groups
from kubectl_lws.cluster.observe.takeover import Takeover
from kubectl_lws.cluster.state.codec import decode
from kubectl_lws.cluster.state.record import Analysis, Phase, PodHealth, Record
from kubectl_lws.objects import Obj, annotations_of


@dataclass(frozen=True, kw_only=True)
class Written:
    """What this run of the driver has written already. An admission webhook may change a write, and without
    this the driver would see the difference and write the same thing for ever."""

    # The UIDs of the LWS that it gave the rendered template.
    templates: frozenset[str] = frozenset()
    # By UID, the generation that an LWS had once it was given all its rendered values.
    restored: Mapping[str, int] = field(default_factory=dict)
    # The UIDs of the leaders below the partition that it deleted.
    recalled: frozenset[str] = frozenset()


@dataclass(frozen=True, kw_only=True)
class Snapshot:
    namespace: str
    name: str
    # When it was taken, in Unix seconds.
    at: float
    # Whether a driver has it from its watches alone, which may have fallen silent.
    cached: bool = False
    # By name: the LWS that are the set's own, never look-alikes.
    lws: dict[str, LiveLws] = field(default_factory=dict)
    # Every pod with the set's label, those of deleted LWS too.
    pods: list[Pod] = field(default_factory=list)
    # Those that were deleted lately, as they last were. Only a watch sees them.
    departed: list[Pod] = field(default_factory=list)
    # The ConfigMap that holds the record.
    state: Obj | None = None
    lease: Obj | None = None
    # The DisaggregatedSet of that name in the cluster, which the upstream controller runs.
    upstream: Obj | None = None
    # Before an imported set's first run. `lws` then shows its LWS as if they were its own already.
    takeover: Takeover | None = None
    # No watch shows these two, so only a driver's snapshots have them.
    pod_groups: frozenset[str] = frozenset()
    written: Written = Written()
    # On the groups that have no node. It is empty until an `EvidenceReader` adds it.
    evidence: Evidence = field(default_factory=Evidence)
    # Only a driver has one.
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
        """Those whose LWS has gone."""
        names = sorted({pod.lws for pod in self.pods if pod.lws} - self.lws.keys())
        by_lws = (form_groups((pod for pod in self.pods if pod.lws == name), 1) for name in names)
        return [group for groups in by_lws for group in groups.values()]

    def record(self) -> Record:
        return decode(self.state)

    def record_from_lws(self) -> Record:
        """What the annotations tell of a rollout whose record is lost."""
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
