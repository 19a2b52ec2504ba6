"""What depends on who runs the driver. `Mode` is for a person or a pipeline, and the others for a pod."""

from kubectl_lws.cluster.gates.gate import Gate
from kubectl_lws.cluster.kube.api import Api
from kubectl_lws.cluster.state.record import Record
from kubectl_lws.cluster.state.rejection import Attempt
from kubectl_lws.cluster.status.outcome import Outcome, Reason
from kubectl_lws.cluster.status.summary import Summary
from kubectl_lws.model.types import DisaggregatedSet
from kubectl_lws.objects import Obj


class Mode:
    # Whether `apply` also applies the input's objects that are no DisaggregatedSet.
    applies_other_objects = True
    # Whether it writes the PodDisruptionBudgets. Otherwise they are left to what applies the render.
    applies_budgets = True
    attempt = Attempt.BY_HAND
    aborts_at_pin = True
    # The waits that do not count against the progress deadline.
    exempt_from_deadline = frozenset(reason for reason in Reason if reason.value.stops_deadline)

    def mark(self, obj: Obj, dset: DisaggregatedSet) -> Obj:
        """A rendered LWS or PodGroup as it goes into the cluster."""
        return obj

    def owner(self, api: Api, dset: DisaggregatedSet) -> Obj | None:
        """The owner reference for whatever the driver makes or keeps that is not in the render."""
        return None

    def note_begun(self, record: Record) -> Record:
        """Part of the edit that records the set as applied."""
        return record

    def gates(self, record: Record) -> list[Gate]:
        """Those besides the deadline."""
        return []

    def report_progress(self, summary: Summary, outcome: Outcome) -> None:
        """Gets whatever the progress line gets."""

    def report_failure(self, api: Api, dset: DisaggregatedSet, message: str) -> None:
        """The command is about to exit with `message`."""
