"""Acting as another user: `--as` and its kin, over the same fields of the kubeconfig's user."""

from typing import NamedTuple
from urllib.parse import quote

from urllib3 import HTTPHeaderDict

from kubectl_lws.cluster.kube.flags import ConfigFlags
from kubectl_lws.errors import ClusterError
from kubectl_lws.objects import Obj


class Impersonation(NamedTuple):
    user: str
    uid: str
    groups: list[str]
    extra: dict[str, list[str]]

    def headers(self) -> HTTPHeaderDict:
        values = {
            "Impersonate-User": [self.user],
            "Impersonate-Uid": [self.uid] if self.uid else [],
            "Impersonate-Group": self.groups,
            **{f"Impersonate-Extra-{quote(key, safe='')}": items for key, items in self.extra.items()},
        }
        headers = HTTPHeaderDict()
        for name, items in values.items():
            for item in items:
                # The server reads UTF-8, and http.client writes each character as one byte.
                headers.add(name, item.encode().decode("latin-1"))
        return headers


def impersonation_of(flags: ConfigFlags, user: Obj) -> Impersonation | None:
    """Each flag replaces only its own field, so `--as` alone keeps the file's groups."""
    wanted = Impersonation(
        user=flags.as_user or user.get("as", ""),
        uid=flags.as_uid or user.get("as-uid", ""),
        groups=list(flags.as_groups or user.get("as-groups", ())),
        extra=user.get("as-user-extra", {}),
    )
    if not wanted.user and (wanted.uid or wanted.groups or wanted.extra):
        raise ClusterError("a group, uid or extra to impersonate needs a user; add --as, or `as` in the file")
    extras = (item for items in wanted.extra.values() for item in items)
    for name in (wanted.user, wanted.uid, *wanted.groups, *extras):
        # The server trims a header, and takes an empty Impersonate-User for no impersonation at all.
        if not name.isprintable() or name.isspace():
            raise ClusterError(f"cannot impersonate {name!r}; remove its control characters or blanks")
    return wanted if wanted.user else None
