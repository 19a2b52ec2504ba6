"""Runs the commonest calls without importing click, which takes longer than a small render.

Only well-formed calls of `render` and `argocd generate` qualify. click gets all others, mistakes included.
"""

from kubectl_lws.cli.inputs import Inputs
from kubectl_lws.cli.printing import print_generated, print_notes, print_objects
from kubectl_lws.model.options import OPTIONS


def try_shortcut(arguments: list[str]) -> bool:
    if arguments == ["argocd", "generate"]:
        print_generated()
        return True
    if arguments[:1] != ["render"] or len(arguments) % 2 == 0:
        return False
    pairs = list(zip(arguments[1::2], arguments[2::2], strict=True))
    flags = dict(pairs)
    overrides = {name: flags.pop(f"--{name}") for name in OPTIONS if f"--{name}" in flags}
    if flags.keys() - {"-f", "-k", "-n", "-o"} or flags.get("-o", "yaml") not in ("yaml", "json"):
        return False
    paths = tuple(value for flag, value in pairs if flag == "-f")
    inputs = Inputs(paths, False, flags.get("-k"), flags.get("-n", ""), overrides, checks_charts=False)
    rendering = inputs.render()
    print_notes(rendering)
    print_objects(rendering.objects, flags.get("-o", "yaml"))
    return True
