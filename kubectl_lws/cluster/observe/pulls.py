"""Tells a wrong image from a registry outage, and from a pull that is still running.

A pod's status stays ImagePullBackOff during a retry that will succeed, so only its Events tell them apart.
"""

import re
from collections.abc import Callable
from functools import cache

from kubectl_lws.cluster.kube.api import Api
from kubectl_lws.cluster.kube.errors import ApiError, NoAnswer
from kubectl_lws.cluster.kube.resources import EVENTS
from kubectl_lws.cluster.observe.evidence import Event, digest_events
from kubectl_lws.cluster.observe.pods import Pod

_TIMEOUT_SECONDS = 10.0
# Stripped before matching, since an image's name or URL can contain any of the words below.
_NAMES = re.compile(r'"[^"]*"|\S*/\S*')
_REGISTRY_TROUBLE = re.compile(
    r"\b(429|5\d\d)\b|too ?many ?requests|rate.?(limit|exceeded)|time ?out|timed out|deadline exceeded", re.I
)
_WRONG_IMAGE = re.compile(
    r"\b40[134]\b|not ?found|(manifest|name) unknown|no match for platform|no such host"
    r"|unauthorized|forbidden|denied|authentication required|authorization failed",
    re.I,
)


def blames_image(message: str) -> bool:
    """Whether the pull failed on a missing image, a bad name or refused credentials."""
    words = _NAMES.sub("", message)
    return bool(_WRONG_IMAGE.search(words)) and not _REGISTRY_TROUBLE.search(words)


class Pulls:
    """Reads a pod's Events on each call. If they cannot be read, the pull counts as still running."""

    def __init__(self, api: Api, warn: Callable[[str], None]) -> None:
        self._api, self._warn_once = api.variant(patience=0.0, timeout=_TIMEOUT_SECONDS), cache(warn)

    def is_under_way(self, pod: Pod) -> bool:
        events = self._events(pod)
        return events is None or (bool(events) and events[0].reason == "Pulling")

    def has_failed_on_its_image(self, pod: Pod) -> bool:
        events = self._events(pod)
        if events is None or (events and events[0].reason == "Pulling"):
            return False
        # The pod's status lags, and an older kubelet leaves the cause out of it while it backs off.
        failures = (event.message for event in events if event.message.startswith("Failed to pull"))
        return blames_image(next(failures, pod.trouble.message if pod.trouble else ""))

    def _events(self, pod: Pod) -> list[Event] | None:
        """The pod's image pull Events, newest first. None if they cannot be read."""
        try:
            listed = self._api.items(EVENTS, pod.namespace, fieldSelector=f"involvedObject.uid={pod.uid}")
        except (ApiError, NoAnswer) as error:
            if isinstance(error, ApiError) and error.status == 403:
                self._warn_once(
                    "no permission to list events, so a missing image looks like a slow pull, "
                    "and is left to progress-deadline"
                )
            return None
        events = (event for about in digest_events(listed).values() for event in about)
        return [event for event in events if event.reason in ("Pulling", "Pulled", "Failed")]
