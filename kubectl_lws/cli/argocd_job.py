"""`apply` in a Job that the Argo CD plugin has rendered, on the input that the Job mounts."""

import json
import os
import signal
from enum import Enum, auto

from kubectl_lws.cli.inputs import Inputs
from kubectl_lws.cli.session import Session, drive
from kubectl_lws.cli.streams import say
from kubectl_lws.cluster.argocd.run import JobRun, run_background, run_hook, run_watcher
from kubectl_lws.cluster.clock import Clock
from kubectl_lws.cluster.kube.errors import Interrupted
from kubectl_lws.errors import bad_input
from kubectl_lws.manifests.sources.files import read_file
from kubectl_lws.render.core import Rendering
from kubectl_lws.render.job import HASH_FILE, REVISION_FILE, SET_FILE, WATCHER_FILE

# A kubelet may mount an outdated ConfigMap from its cache, and takes a minute or two to catch up.
_MOUNT_SECONDS = 180
_TERMINATED = 128 + signal.SIGTERM


class JobKind(Enum):
    HOOK = auto()
    BACKGROUND = auto()
    WATCHER = auto()


class Job:
    def __init__(self, kind: JobKind, directory: str, input_hash: str | None) -> None:
        self._kind, self._directory, self._input_hash = kind, directory, input_hash
        clock = Clock()
        for second in range(_MOUNT_SECONDS):
            if not input_hash or self._read(HASH_FILE) == input_hash:
                return
            if second % 30 == 0:
                say(f"Waiting for {directory} to hold the input {input_hash}.")
            clock.wait(1)
        raise bad_input(directory, f"this is not the input {input_hash}", "sync the whole Application")

    def _read(self, name: str) -> str:
        return read_file(os.path.join(self._directory, name)).decode(errors="replace").strip()

    def inputs(self, inputs: Inputs) -> Inputs:
        return inputs._replace(paths=(os.path.join(self._directory, SET_FILE),))

    @property
    def revision(self) -> str:
        return self._read(REVISION_FILE)

    def run(self, session: Session, rendering: Rendering, colour: str) -> int:
        if len(rendering.sets) != 1:
            raise bad_input(
                self._directory, "a Job's input holds exactly one set", "sync the whole Application"
            )
        if self._kind is JobKind.HOOK:
            rendering = rendering._replace(sets=[rendering.sets[0]._replace(reapplied=True)])
        run = JobRun(
            api=session.api,
            dset=rendering.sets[0],
            drive=lambda mode: drive(session, rendering, mode, colour, resume="sync the Application"),
            say=say,
            input_hash=self._input_hash,
        )
        if self._kind is JobKind.HOOK:
            return run_hook(run)
        # As PID 1 of its container, the process would otherwise ignore SIGTERM outside a rollout.
        signal.signal(signal.SIGTERM, lambda number, frame: session.api.stop.set())
        try:
            return self._watch(run) if self._kind is JobKind.WATCHER else self._roll(run)
        except Interrupted:
            return _TERMINATED

    def _roll(self, run: JobRun) -> int:
        has_watcher = os.path.exists(os.path.join(self._directory, WATCHER_FILE))
        return run_background(run, json.loads(self._read(WATCHER_FILE)) if has_watcher else None)

    def _watch(self, run: JobRun) -> int:
        run_watcher(run)
        # If an evicted watcher exited 0, its Job would count as complete and start no new pod.
        return _TERMINATED if run.api.stop.is_set() else 0
