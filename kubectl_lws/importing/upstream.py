"""The set for git, from the one that the upstream controller runs."""

from kubectl_lws import keys
from kubectl_lws.importing.manifest import own_metadata, with_import_annotation
from kubectl_lws.manifests.document import Document
from kubectl_lws.manifests.findings import Findings
from kubectl_lws.model.imported import Imported
from kubectl_lws.model.options import SIDE_BY_SIDE
from kubectl_lws.model.parsing.conform import without_nulls
from kubectl_lws.objects import Obj, annotate, annotations_of, dig, labels_of, name_of, namespace_of
from kubectl_lws.text import series

# The upstream controller ignored these options, so a render with them would differ from what runs.
_LEFT_OUT = tuple(keys.PREFIX + name for name in ("gang", "lockstep", "partition"))


def as_manifest(live: Obj) -> Document:
    metadata = {"name": name_of(live), "namespace": namespace_of(live)}
    data = {
        "apiVersion": keys.SET_API,
        "kind": keys.SET_KIND,
        "metadata": {**metadata, **own_metadata(live, keys.IMPORTED, *_LEFT_OUT)},
        "spec": without_nulls(live["spec"]),
    }
    return Document(data=data, source=f"<{keys.SET_KIND} {name_of(live)}>")


def from_upstream(live: Obj, children: list[Obj], findings: Findings) -> Obj:
    """`children` are its LWS, all of one revision. `findings` gets what a user should know."""
    document, roles = as_manifest(live), live["spec"]["roles"]
    spot = findings.at(document)
    for key in (key for key in _LEFT_OUT if key in annotations_of(live)):
        spot.at("metadata", "annotations", key).warn("this is left out", "add it again after the takeover")
    for index in (index for index, role in enumerate(roles) if role.get("subRoles")):
        spot.at("spec", "roles", index, "subRoles").error(
            "each pool has an LWS of its own here, so these groups cannot stay",
            "move in with one rollout, as docs/migration.md describes",
        )
    unbudgeted = [role["name"] for role in roles if not dig(role, "spec", *keys.ROLLING)]
    if unbudgeted and f"{keys.PREFIX}max-unavailable" not in annotations_of(live):
        spot.at("spec", "roles").warn(
            f"the upstream controller rolled {series(unbudgeted)} with one extra group, "
            "where the default here is to take one down",
            f"to keep that, set {keys.PREFIX}max-surge to 1 and {keys.PREFIX}max-unavailable to 0",
        )
    strategy = f"{keys.PREFIX}strategy"
    # The controller rolled side by side. A set with an External role keeps `partition`, which can pin it.
    if strategy not in annotations_of(live) and all(dig(r, "scaling", "mode") != "External" for r in roles):
        document = document._replace(data=annotate(document.data, {strategy: SIDE_BY_SIDE}))
    unsliced = (child for child in children if keys.SLICE not in labels_of(child))
    imported = Imported(
        kind=keys.SET_KIND,
        digest="",
        label=labels_of(children[0])[keys.REVISION],
        names={labels_of(child)[keys.ROLE]: name_of(child) for child in unsliced},
    )
    findings.settle()
    return with_import_annotation(document, imported)
