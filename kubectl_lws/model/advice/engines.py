"""Recognises the inference engine in a container, and how it meets SIGTERM.

vLLM aborts its running requests unless it has --shutdown-timeout. SGLang and Dynamo finish theirs unasked,
Dynamo within a limit of its own that depends on its version.
"""

import re
from itertools import pairwise
from typing import NamedTuple

from kubectl_lws.model.advice.shell import commands
from kubectl_lws.objects import Obj

_PYTHON = r"python[\d.]* (?:-u )?-m"
_PROGRAMS = {
    "vLLM": rf"vllm serve|{_PYTHON} vllm\.entrypoints\.openai\.api_server",
    "SGLang": rf"sglang serve|{_PYTHON} sglang\.launch_server",
    "Dynamo": rf"{_PYTHON} dynamo\.(?:vllm|sglang|trtllm)",
}
# Their `sh` is Ubuntu's dash, which never replaces itself with its last command. bash and BusyBox do.
_DASH_IMAGES = re.compile("vllm-openai|lmsysorg/sglang|ai-dynamo/")
_TIMEOUT = "--shutdown[-_]timeout"
_VARIABLE = re.compile(r"\$(?:(\w+)|\((\w+)\)|\{(\w+)(?::?-[^}]*)?\})")
_LIST_OF_FLAGS = re.compile(r"ARG|FLAG|OPT|PARAM|EXTRA|[@*]", re.IGNORECASE)


class Engine(NamedTuple):
    name: str
    # For how many seconds it finishes requests after SIGTERM. None if it has no limit, or that is hidden.
    timeout: int | None
    # The shell that keeps SIGTERM from it, if any.
    shell: str = ""


def engine_of(container: Obj) -> Engine | None:
    """None for any program, wrapper or script that is not known."""
    image = container.get("image", "")
    entrypoint = ["vllm", "serve"] if "vllm-openai" in image else [""]
    words = [*(container.get("command") or entrypoint), *container.get("args", ())]
    variables = {
        each["name"]: each.get("value", "") for each in container.get("env", ()) if "valueFrom" not in each
    }
    shell = words[0].rpartition("/")[2]
    scripts = [word for flag, word in pairwise(words) if re.fullmatch("-[a-z]*c[a-z]*", flag)]
    if shell not in ("sh", "bash", "dash") or not scripts:
        return _engine(words, variables)
    script = commands(scripts[0])
    if any(command.words[:1] == ["trap"] for command in script):
        return None
    for command in script:
        variables |= command.variables
        # A script that serves leaders and workers may have a command for each.
        if "--headless" not in command.words and (engine := _engine(command.words, variables)):
            if engine.timeout == 0 and re.search(rf"(?m)^[^#\n]*{_TIMEOUT}[= ]+[^0\s]", scripts[0]):
                # The flag is added in a way that was not followed, such as in an array.
                engine = engine._replace(timeout=None)
            is_dash = shell == "dash" or (shell == "sh" and _DASH_IMAGES.search(image))
            hears = command.replaces_shell or (command.is_plain_last and not is_dash)
            return engine if hears else engine._replace(shell=shell)
    return None


def _engine(words: list[str], variables: dict[str, str]) -> Engine | None:
    line = _VARIABLE.sub(lambda use: variables.get(use[use.lastindex or 0], use[0]), " ".join(words))
    for name, program in _PROGRAMS.items():
        if re.match(rf"(?:\S*/)?(?:{program})(?!\S)", line):
            return Engine(name, _vllm_timeout(line) if name == "vLLM" else None)
    return None


def _vllm_timeout(line: str) -> int | None:
    if given := re.findall(rf"{_TIMEOUT}[= ]+(\S+)", line):
        return int(given[-1]) if re.fullmatch("[0-9]{1,9}", given[-1]) else None
    # A variable of unknown value may hold the flag, unless it stands where one value is expected.
    for before, variable in re.findall(r"(?<!\S)(?=(\S+)\s+([$`]\S+))", re.sub(r"\$\(\(.*?\)\)", "0", line)):
        if _LIST_OF_FLAGS.search(variable) or not re.fullmatch(r"serve|-[^=]+", before):
            return None
    return None if re.search(r"\s--config[= ]", line) else 0
