"""Runs kubectl-lws as a real process, but forked from a server that has imported it already.

The imports cost more than most commands do. `tests.support.execute` runs the installed executable.
"""

import atexit
import json
import os
import signal
import socket
import subprocess
import sys
import threading
from contextlib import suppress
from functools import cache

from tests.support import ROOT, environment

_LOCK = threading.Lock()


@cache
def _server():
    ours, theirs = socket.socketpair()
    with theirs:
        command = [sys.executable, "-m", "tests.cluster.fork_server"]
        process = subprocess.Popen(
            command, stdin=theirs, stdout=subprocess.DEVNULL, cwd=ROOT, env=environment()
        )
    # In reverse order. The server ends when the socket closes, and takes its children with it.
    atexit.register(process.wait)
    atexit.register(ours.close)
    return ours


class Forked:
    """Behaves like `subprocess.Popen`. The output goes to the files at the paths `out` and `err`."""

    def __init__(self, arguments, out, err, *, ignores_sigterm=False, **env):
        request = {
            "arguments": list(map(str, arguments)),
            "env": environment(**env),
            "cwd": os.getcwd(),
            "ignores_sigterm": ignores_sigterm,
        }
        self.returncode, self.ended = None, threading.Event()
        ours, theirs = socket.socketpair()
        with theirs, open(os.devnull) as stdin, out.open("w") as stdout, err.open("w") as stderr, _LOCK:
            socket.send_fds(_server(), [b"."], [file.fileno() for file in (theirs, stdin, stdout, stderr)])
        with ours:
            ours.sendall(json.dumps(request).encode() + b"\n")
            replies = ours.makefile()
        self.pid = int(replies.readline())
        threading.Thread(target=self._await_end, args=(replies,), daemon=True).start()

    def _await_end(self, replies):
        with replies:
            self.returncode = int(replies.readline() or -signal.SIGKILL)
        self.ended.set()

    def poll(self):
        return self.returncode

    def wait(self, timeout=None):
        if not self.ended.wait(timeout):
            raise subprocess.TimeoutExpired("kubectl-lws", timeout)
        return self.returncode

    def send_signal(self, number):
        if self.returncode is None:
            with suppress(ProcessLookupError):
                os.kill(self.pid, number)

    def terminate(self):
        self.send_signal(signal.SIGTERM)

    def kill(self):
        self.send_signal(signal.SIGKILL)
