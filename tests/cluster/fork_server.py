"""Imports kubectl-lws once, and forks a process for each command that `forked.py` asks for.

Standard input is a socket. Each message on it carries four files: a socket for that command, and the
command's three streams. On the command's socket the request comes in, and the pid and exit code go out.
"""

import gc
import json
import os
import pkgutil
import signal
import socket
import sys
from contextlib import suppress
from importlib import import_module

import kubectl_lws
from kubectl_lws.cli.main import main


def preload():
    for module in pkgutil.walk_packages(kubectl_lws.__path__, "kubectl_lws."):
        if module.name != "kubectl_lws.__main__":
            import_module(module.name)
    # Otherwise a child's first collection would copy every page.
    gc.freeze()


def serve(requests):
    """Returns only in a child, with its request."""
    children = {}

    def reap(number, frame):
        with suppress(ChildProcessError):
            while (ended := os.waitpid(-1, os.WNOHANG))[0]:
                with children.pop(ended[0]) as channel, suppress(OSError):
                    channel.sendall(b"%d\n" % os.waitstatus_to_exitcode(ended[1]))

    signal.signal(signal.SIGCHLD, reap)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    while files := socket.recv_fds(requests, 1, 4)[1]:
        channel, streams = socket.socket(fileno=files[0]), files[1:]
        with channel.makefile() as lines:
            request = json.loads(lines.readline())
        # A child must be known before its end is handled.
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGCHLD])
        if not (pid := os.fork()):
            for inherited in (requests, channel, *children.values()):
                inherited.close()
            return request, streams
        children[pid] = channel
        channel.sendall(b"%d\n" % pid)
        for stream in streams:
            os.close(stream)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGCHLD])
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    for pid in children:
        os.kill(pid, signal.SIGKILL)
        os.waitpid(pid, 0)
    os._exit(0)


def become(request, streams):
    """Makes this child what a new process would be."""
    for number, stream in enumerate(streams):
        os.dup2(stream, number)
        os.close(stream)
    os.chdir(request["cwd"])
    os.environ.clear()
    os.environ.update(request["env"])
    sys.argv = ["kubectl-lws", *request["arguments"]]
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.signal(signal.SIGTERM, signal.SIG_IGN if request["ignores_sigterm"] else signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGCHLD])


if __name__ == "__main__":
    preload()
    become(*serve(socket.socket(fileno=os.dup(0))))
    main()
