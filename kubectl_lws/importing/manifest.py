"""What both kinds of import share: metadata that is fit for git, and the annotation."""

from kubectl_lws import keys
from kubectl_lws.manifests.document import Document
from kubectl_lws.manifests.findings import Findings
from kubectl_lws.model.imported import Imported
from kubectl_lws.objects import Obj, annotate, dig
from kubectl_lws.render.core import render

_BOOKKEEPING = (
    *(keys.LAST_APPLIED, keys.TRACKING_ID, keys.INSTALLATION_ID, keys.MANAGED_BY, keys.INITIAL_REPLICAS),
    *("meta.helm.sh/", "helm.toolkit.fluxcd.io/", "kustomize.toolkit.fluxcd.io/name"),
    "deployment.kubernetes.io/",
)
_ANY_HASH = "0" * 8


def own_metadata(obj: Obj, *dropped: str) -> Obj:
    """Its labels and annotations, without those that tools add or that start with one of `dropped`."""
    kept = {
        field: {
            key: value
            for key, value in (dig(obj, "metadata", field) or {}).items()
            if not key.startswith((*_BOOKKEEPING, *dropped))
        }
        for field in obj["metadata"]
        if field in ("labels", "annotations")
    }
    return {field: values for field, values in kept.items() if values}


def with_import_annotation(document: Document, imported: Imported) -> Obj:
    """The annotation holds the set's revision, so the set is rendered to find that. Raises its errors."""

    def annotated(digest: str) -> Obj:
        return annotate(document.data, {keys.IMPORTED: imported._replace(digest=digest).text()})

    return annotated(render([document._replace(data=annotated(_ANY_HASH))], Findings(), {}).sets[0].revision)
