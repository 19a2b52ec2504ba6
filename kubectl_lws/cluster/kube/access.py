"""Asks the API server what we may do, as `kubectl auth can-i` does."""

from functools import partial
from typing import NamedTuple

from kubectl_lws.cluster.kube.api import Api
from kubectl_lws.cluster.kube.resources import Resource
from kubectl_lws.render.permissions import Permission

_REVIEWS = Resource(
    api_version="authorization.k8s.io/v1", plural="selfsubjectaccessreviews", namespaced=False
)


class Attributes(NamedTuple):
    """An empty namespace or name means all of them."""

    verb: str
    group: str
    resource: str
    namespace: str
    name: str = ""
    subresource: str = ""


class Access:
    def __init__(self, api: Api) -> None:
        self._api = api
        self._answers: dict[Attributes, bool] = {}

    def allows(self, attributes: Attributes) -> bool:
        # One answer for all names serves every set of the namespace.
        if attributes.name and self.allows(attributes._replace(name="")):
            return True
        if attributes not in self._answers:
            review = {"spec": {"resourceAttributes": attributes._asdict()}}
            answer = self._api.despite_conflicts(partial(self._api.create, _REVIEWS, "", review))
            self._answers[attributes] = answer["status"]["allowed"]
        return self._answers[attributes]

    def can(self, verb: str, resource: Resource, namespace: str, name: str = "") -> bool:
        return self.allows(Attributes(verb, resource.group, resource.plural, namespace, name))

    def lacking(self, permissions: list[Permission], namespace: str) -> list[str]:
        """Those that are denied, as in `create/patch pods`."""
        words = []
        for each in permissions:
            resource, _, subresource = each.resource.partition("/")
            asked = (
                Attributes(verb, each.group, resource, namespace, each.name, subresource)
                for verb in each.verbs
            )
            if denied := [attributes.verb for attributes in asked if not self.allows(attributes)]:
                words.append(f"{'/'.join(denied)} {each.resource}")
        return words
