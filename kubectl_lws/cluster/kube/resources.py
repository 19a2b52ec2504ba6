"""The kinds that we read and write, and their URL paths."""

from typing import NamedTuple
from urllib.parse import quote

from kubectl_lws import keys
from kubectl_lws.objects import Obj, name_of, namespace_of


class Resource(NamedTuple):
    api_version: str
    plural: str
    namespaced: bool = True

    @property
    def group(self) -> str:
        group, _, _ = self.api_version.rpartition("/")
        return group

    def path(self, namespace: str | None, name: str = "") -> str:
        scope = f"/namespaces/{quote(namespace, safe='')}" if namespace and self.namespaced else ""
        return f"{api_root(self.api_version)}{scope}/{self.plural}" + (
            f"/{quote(name, safe='')}" if name else ""
        )


class Key(NamedTuple):
    """Identifies a set, or an object of a known kind."""

    namespace: str
    name: str


LWS = Resource(api_version=keys.LWS_API, plural="leaderworkersets")
SETS = Resource(api_version=keys.SET_API, plural="disaggregatedsets")
SCALERS = Resource(api_version=keys.SET_API, plural=keys.plural(keys.SCALER_KIND))
PODS = Resource(api_version="v1", plural="pods")
CONFIG_MAPS = Resource(api_version="v1", plural="configmaps")
SECRETS = Resource(api_version="v1", plural="secrets")
EVENTS = Resource(api_version="v1", plural="events")
NAMESPACES = Resource(api_version="v1", plural="namespaces", namespaced=False)
STATEFUL_SETS = Resource(api_version="apps/v1", plural="statefulsets")
DEPLOYMENTS = Resource(api_version="apps/v1", plural="deployments")
BUDGETS = Resource(api_version=keys.BUDGET_API, plural=keys.plural(keys.BUDGET_KIND))
JOBS = Resource(api_version="batch/v1", plural="jobs")
LEASES = Resource(api_version="coordination.k8s.io/v1", plural="leases")


def api_root(api_version: str) -> str:
    return f"/{'apis' if '/' in api_version else 'api'}/{quote(api_version)}"


def known_resource(api_version: str, kind: str) -> Resource:
    """For the kinds that we render or name ourselves. Any other needs `Api.resource`."""
    return Resource(api_version=api_version, plural=keys.plural(kind))


def resource_of(obj: Obj) -> Resource:
    return known_resource(obj["apiVersion"], obj["kind"])


def key_of(obj: Obj) -> Key:
    return Key(namespace=namespace_of(obj), name=name_of(obj))
