"""The option `notify`: a JSON POST for each event of a rollout that a person would want to hear of.

The URL is a credential. No message here has it or its host, or anything that the receiver has sent.
"""

import base64
import json
import re
import threading
from collections.abc import Callable
from contextlib import suppress
from enum import StrEnum
from functools import cache
from typing import NamedTuple

from kubectl_lws.cluster.clock import Clock, countdown, timestamp
from kubectl_lws.cluster.kube import web
from kubectl_lws.cluster.kube.api import Api
from kubectl_lws.cluster.kube.errors import ApiError, NoAnswer
from kubectl_lws.cluster.kube.resources import SECRETS
from kubectl_lws.cluster.state.edits import rolling_out
from kubectl_lws.cluster.state.record import Phase, Record
from kubectl_lws.cluster.status.outcome import Outcome, Reason
from kubectl_lws.errors import ClusterError
from kubectl_lws.model.checks.check import Request
from kubectl_lws.model.types import DisaggregatedSet
from kubectl_lws.model.values import Pause
from kubectl_lws.objects import dig
from kubectl_lws.text import chat, shorten

_TIMEOUT_SECONDS = 10
# The waits before a receiver that answers 429 or 5xx is tried again.
_RETRY_SECONDS = (1, 5, 30)
# How long a command that has ended waits for what is still being sent.
_LAST_SECONDS = 3


class NotifyEvent(StrEnum):
    STARTED = "started"
    WAITING = "waiting"
    BLOCKED = "blocked"
    FAILED = "failed"
    ROLLED_BACK = "rolledBack"
    ENDED = "ended"


class _Notification(NamedTuple):
    """Each is told once, also across restarts of the driver."""

    event: NotifyEvent
    generation: int
    step: int = 0


def _notification(record: Record, dset: DisaggregatedSet) -> _Notification:
    at_pause = record.pause_since and dset.options.steps[record.steps_passed :][:1] == (Pause(None),)
    if record.phase == Phase.FAILED:
        return _Notification(NotifyEvent.FAILED, record.generation)
    if record.finished:
        event = NotifyEvent.ROLLED_BACK if record.rejection else NotifyEvent.ENDED
        return _Notification(event, record.generation)
    if record.phase == Phase.PAUSED and (record.paused or at_pause):
        return _Notification(NotifyEvent.WAITING, record.generation, record.steps_passed)
    return _Notification(NotifyEvent.BLOCKED if record.blocked else NotifyEvent.STARTED, record.generation)


class Notifier:
    """For one set. It sends in order, and in the background, so that no receiver can slow a rollout."""

    def __init__(
        self, api: Api, record: Record, sending: list[threading.Event], warn: Callable[[str], None]
    ) -> None:
        """`record` is from before the command. `sending` gets an entry for each message, set at its end."""
        self._api = api.variant(patience=0, timeout=_TIMEOUT_SECONDS, stop=threading.Event())
        self._record, self._sending, self._warn_once = record, sending, cache(warn)
        # The revision whose start has been told, by this driver or an earlier one.
        is_over = record.finished or record.phase == Phase.FAILED or not record.history
        self._under_way = "" if is_over else record.history[-1].revision
        self._told: _Notification | None = None
        self._previous: threading.Event | None = None
        self._url = ""

    def follow(self, dset: DisaggregatedSet, record: Record, outcome: Outcome) -> None:
        if not (dset.options.notify and record.history) or outcome.meaning.momentary:
            return
        due, before = _notification(record, dset), self._told or _notification(self._record, dset)
        self._record = record
        if due.event in (NotifyEvent.STARTED, NotifyEvent.WAITING, NotifyEvent.BLOCKED):
            if self._under_way != dset.revision and not record.rejection:
                self._send(dset, NotifyEvent.STARTED, rolling_out(dset))
            self._under_way = dset.revision
        if due.event is NotifyEvent.STARTED:
            # Until groups start again, the same wait may yet come back.
            due = due if outcome.reason is Reason.STARTING else before
        elif due != before:
            self._send(dset, due.event, record.message)
        self._told = due

    def failed(self, dset: DisaggregatedSet, message: str) -> None:
        """For an end that the record may not have, as when the cluster is out of reach."""
        if self._told and self._told.event not in (NotifyEvent.FAILED, NotifyEvent.ROLLED_BACK):
            self._send(dset, NotifyEvent.FAILED, message)

    def _send(self, dset: DisaggregatedSet, event: NotifyEvent, message: str) -> None:
        record, clock = self._record, self._api.clock
        words = "has gone back" if event is NotifyEvent.ROLLED_BACK else event
        body = {
            "text": chat(f"{dset.namespace}/{dset.name} {words}: {shorten(message, 2000)}"),
            "event": event,
            "set": dset.name,
            "namespace": dset.namespace,
            "revision": record.rejection.revision if record.rejection else dset.revision,
            "stableRevision": record.stable.revision if record.stable else "",
            "phase": Phase.FAILED if event is NotifyEvent.FAILED else record.phase,
            "time": timestamp(clock.now()),
        }
        previous, done = self._previous, threading.Event()
        self._previous = done
        self._sending.append(done)

        def send() -> None:
            try:
                while previous and not clock.wait(_TIMEOUT_SECONDS, until=previous):
                    pass
                self._post(self._read_url(dset), json.dumps(body))
            except ClusterError as error:
                self._warn_once(f"a notification was not sent, as {error}")
            finally:
                done.set()

        clock.start_thread(send)

    def _read_url(self, dset: DisaggregatedSet) -> str:
        """Read for each message, since it can be rotated. The last one serves while the cluster does not."""
        name = dset.options.notify
        try:
            secret = self._api.get(SECRETS, dset.namespace, name)
        except (ApiError, NoAnswer) as error:
            if self._url:
                return self._url
            raise ClusterError(f"the Secret {name} cannot be read: {error}") from None
        url = base64.b64decode(dig(secret, "data", "url") or "").decode("latin-1").strip()
        if not re.fullmatch("https?://[!-~]+", url):
            raise ClusterError(
                f"{dset.namespace} has no Secret {name} with an http or https URL in its key url"
            )
        self._url = url
        return url

    def _post(self, url: str, body: str) -> None:
        clock, status = self._api.clock, 0
        request = Request("POST", url, {"Content-Type": "application/json"}, body)
        for seconds in (0, *_RETRY_SECONDS):
            clock.wait(seconds)
            status = 0
            with suppress(web.NoReply, web.TimedOut, ValueError):
                status = web.directly(clock, request, _TIMEOUT_SECONDS).status
            if status != 429 and status < 500:
                break
        if not 200 <= status < 300:
            raise ClusterError(
                f"the receiver answered {status}" if status else "the receiver does not answer"
            )


def finish_sending(clock: Clock, sending: list[threading.Event], say: Callable[[str], None]) -> None:
    left = countdown(clock, _LAST_SECONDS)
    if not all(done.is_set() or clock.wait(max(left(), 0), until=done) for done in sending):
        say("warning: a notification may not have been sent, as the receiver is slow")
