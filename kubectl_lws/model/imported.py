"""The annotation by which a set renders LWS that ran before it did. `kubectl lws import` writes it.

Its form is frozen, since it decides names and pod templates:
`from=LeaderWorkerSet hash=da9a6944 lws=prefill:vllm-p,decode:vllm-d`.
"""

import re
from collections.abc import Mapping

from kubectl_lws import keys
from kubectl_lws.fast_typing import NamedTuple
from kubectl_lws.manifests.findings import Spot
from kubectl_lws.objects import Obj, annotations_of

_NAME = keys.DNS_LABEL
_FORM = (
    rf"from=(?P<kind>{keys.LWS_KIND}|{keys.SET_KIND})\s+hash=(?P<digest>[0-9a-f]{{8}})"
    rf"(?:\s+label=(?P<label>{_NAME}))?(?:\s+lws=(?P<names>{_NAME}:{_NAME}(?:,{_NAME}:{_NAME})*))?"
)


class Imported(NamedTuple):
    # What the fleet was written as: a DisaggregatedSet for the upstream controller, or plain LWS.
    kind: str
    # The set's own hash when it was imported. While that stays, it renders the pod templates that ran.
    digest: str
    # The revision label that the pods had, if any.
    label: str = ""
    # By role, the LWS of slice 0, where they are not named as the upstream controller names them.
    names: Mapping[str, str] = {}

    @property
    def plain(self) -> bool:
        return self.kind == keys.LWS_KIND

    @property
    def unsliced(self) -> bool:
        """Whether the fleet is from an upstream controller too old to have slices in names and labels."""
        return not self.plain and bool(self.names)

    @property
    def revision(self) -> str:
        return self.label or self.digest

    def lws_name(self, set_name: str, slice_index: int, role: str) -> str | None:
        if slice_index == 0 and role in self.names:
            return self.names[role]
        return None if self.plain else f"{set_name}-{slice_index}-{self.label}-{role}"

    def text(self) -> str:
        names = ",".join(map(":".join, self.names.items()))
        fields = {"from": self.kind, "hash": self.digest, "label": self.label, "lws": names}
        return " ".join(f"{key}={value}" for key, value in fields.items() if value)


def read_imported(annotations: Mapping[str, str], spot: Spot) -> Imported | None:
    if keys.IMPORTED not in annotations:
        return None
    if not (imported := _parse(annotations[keys.IMPORTED])):
        spot.at(keys.IMPORTED).error("this is not what `kubectl lws import` wrote", "restore it from git")
    return imported


def imported_names(manifest: Obj) -> list[str]:
    """The LWS names in the annotation. `manifest` need not be valid."""
    imported = _parse(annotations_of(manifest).get(keys.IMPORTED) or "")
    return list(imported.names.values()) if imported else []


def _parse(text: str) -> Imported | None:
    if not (found := re.fullmatch(_FORM, text.strip())):
        return None
    names = dict(re.findall("([^,]+):([^,]+)", found["names"] or ""))
    imported = Imported(kind=found["kind"], digest=found["digest"], label=found["label"] or "", names=names)
    complete = imported.names if imported.plain else imported.label
    return imported if complete and len(set(names.values())) == len(names) else None
