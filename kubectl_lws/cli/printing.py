"""Prints a render. Kept free of click, which the shortcut in `main` does without."""

import os

from kubectl_lws.cli.streams import emit, say
from kubectl_lws.manifests.yaml.writer import as_list, to_json, yaml_documents
from kubectl_lws.model.options import SIDE_BY_SIDE
from kubectl_lws.objects import Obj
from kubectl_lws.render.core import Rendering
from kubectl_lws.text import series


def print_objects(objects: list[Obj], output: str = "yaml") -> None:
    emit(*([to_json(as_list(objects))] if output == "json" else yaml_documents(objects)))


def print_notes(rendering: Rendering) -> None:
    say(*rendering.warnings)
    if names := [dset.name for dset in rendering.sets if dset.strategy == SIDE_BY_SIDE]:
        cause = (
            f"the side-by-side strategy of {series(names, most=3)} "
            "needs the driver for any change of revision"
        )
        say(f"note: {cause}; use `kubectl lws apply` or the Argo CD hook, not a plain apply")


def print_generated() -> None:
    from kubectl_lws.argocd.plugin import generate

    generated = generate(os.environ)
    say(*generated.warnings)
    print_objects(generated.objects)
