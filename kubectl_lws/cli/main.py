"""The entry point, and the one place where errors become messages and exit codes."""

import gc
import os
import sys
from contextlib import suppress

from kubectl_lws.cli.streams import say
from kubectl_lws.errors import ClusterError, InputError
from kubectl_lws.fast_typing import NoReturn

# These build many objects that live until the exit, so looking for garbage only costs time.
_SHORT_LIVED = ("render", "validate", "plan", "diff", "argocd", "krm", "hook")


def main() -> NoReturn:
    if sys.argv[1:2] and sys.argv[1] in _SHORT_LIVED:
        gc.disable()
    code = run(sys.argv[1:])
    with suppress(OSError):
        sys.stdout.flush()
    # Skip Python's own shutdown. It is a noticeable part of a small render, and its clean-up of OpenSSL
    # crashes if the thread of a watch or a check is still inside that library.
    os._exit(code)


def run(arguments: list[str]) -> int:
    try:
        return _dispatch(arguments)
    except InputError as error:
        say(*error.problems)
        return 2
    except ClusterError as error:
        say(*(f"error: {line}" for line in error.args))
        return 1
    except MemoryError:
        say("error: out of memory; split the input")
        return 2
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:
        # The reader has gone. Keep Python from complaining again as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except OSError as error:
        say(f"error: {error.filename or 'input or output'}: {error.strerror}")
        return 2


def _dispatch(arguments: list[str]) -> int:
    if arguments[:1] in (["render"], ["argocd"]):
        from kubectl_lws.cli.shortcut import try_shortcut

        if try_shortcut(arguments):
            return 0
    from kubectl_lws.cli.root import invoke

    return invoke(arguments)
