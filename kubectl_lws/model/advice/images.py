"""Finds the images whose content can change while the manifest stays the same."""

import re
from collections.abc import Iterator

from kubectl_lws.model.advice import names
from kubectl_lws.model.advice.remark import Remark
from kubectl_lws.model.types import containers_of, pod_templates
from kubectl_lws.objects import Obj
from kubectl_lws.text import shorten

# It leaves out placeholders such as MODEL_IMAGE or ${IMAGE}, which another tool fills in.
_UNPINNED = re.compile(r"(?:[-\w.]+(?::\d+)?/)?[-a-z0-9_./]+(?::latest)?")


def unpinned_images(spec: Obj) -> Iterator[Remark]:
    for field, template in pod_templates(spec).items():
        for path, container in containers_of(template.get("spec", {})):
            if _UNPINNED.fullmatch(image := container.get("image", "")):
                yield Remark(
                    names.UNPINNED_IMAGE,
                    ("leaderWorkerTemplate", field, "spec", *path, "image"),
                    f"{shorten(image)} may be another image at each pull, also within one revision",
                    "name a version or a digest, so that a rollback brings the old one back",
                )
