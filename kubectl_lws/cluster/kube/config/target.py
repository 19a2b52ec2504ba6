"""Chooses the cluster, the user and the namespace, once. Where kubectl would guess a server, this refuses."""

import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

from urllib3 import HTTPHeaderDict

from kubectl_lws.cluster.kube.config.address import is_plain_http
from kubectl_lws.cluster.kube.config.checks import check_cluster, check_user
from kubectl_lws.cluster.kube.config.files import Kubeconfig, KubeconfigEntry, load, search_path
from kubectl_lws.cluster.kube.config.schema import CONTEXT, warn_of_unknown
from kubectl_lws.cluster.kube.flags import ConfigFlags
from kubectl_lws.errors import ClusterError, InputError, Problem
from kubectl_lws.manifests.findings import Findings
from kubectl_lws.objects import Obj
from kubectl_lws.text import series, suggest

SERVICE_ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")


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


class ClusterTarget(NamedTuple):
    """`cluster` and `user` have the fields of a kubeconfig's entries."""

    cluster: Obj
    user: Obj
    namespace: str = ""
    impersonation: Impersonation | None = None
    # Where these came from. All are empty for a pod's own cluster.
    context: str = ""
    user_name: str = ""
    user_file: str = ""
    paths: tuple[str, ...] = ()


def choose(flags: ConfigFlags, say: Callable[[str], None]) -> ClusterTarget:
    paths, findings = search_path(flags.kubeconfig), Findings()
    try:
        config = load(paths, findings)
        findings.settle()
        context = _context(config, flags.context, paths)
        target = _target_of(context, config, paths) if context else None
        warnings = findings.settle()
    except InputError as error:
        raise ClusterError(*(_line(p) for p in error.problems if p.severity == "error")) from None
    for warning in warnings:
        say(str(warning))
    pod = _of_this_pod()
    if (target := target or pod) is None:
        raise _no_cluster(paths, context)
    # In a pod, kubectl takes the pod's namespace even for a context that leads to another cluster.
    namespace = (context and context.fields.get("namespace")) or (pod and pod.namespace) or "default"
    return target._replace(
        namespace=namespace,
        impersonation=_impersonation_of(flags, target.user),
        user={} if is_plain_http(target.cluster) else target.user,
    )


def _of_this_pod() -> ClusterTarget | None:
    """The cluster that this pod runs in, reached as its service account."""
    host, port = os.environ.get("KUBERNETES_SERVICE_HOST"), os.environ.get("KUBERNETES_SERVICE_PORT")
    token, namespace = SERVICE_ACCOUNT / "token", SERVICE_ACCOUNT / "namespace"
    if not (host and port and token.is_file()):
        return None
    return ClusterTarget(
        cluster={
            "server": f"https://[{host}]:{port}" if ":" in host else f"https://{host}:{port}",
            "certificate-authority": str(SERVICE_ACCOUNT / "ca.crt"),
        },
        user={"tokenFile": str(token)},
        namespace=os.environ.get("POD_NAMESPACE")
        or (namespace.read_text().strip() if namespace.is_file() else ""),
    )


def with_newer_credentials(target: ClusterTarget) -> ClusterTarget:
    """A new login may have rewritten the user's entry. It counts only while the context that was chosen
    at the start still pairs that user with that cluster: one cluster's token must not go to another."""
    # A pipe can be read only once.
    paths, findings = list(filter(os.path.isfile, target.paths)), Findings()
    with suppress(ClusterError, InputError):
        config = load(paths, findings)
        findings.settle()
        context = config.contexts.get(target.context)
        newer = _target_of(context, config, paths) if context else None
        findings.settle()
        if (
            newer
            and newer.user_name == target.user_name
            and _identity(newer.cluster) == _identity(target.cluster)
            and not is_plain_http(target.cluster)
        ):
            return target._replace(user=newer.user, user_file=newer.user_file)
    return target


def _identity(cluster: Obj) -> Obj:
    """The fields that identify a cluster. Login tools keep timestamps in `extensions`."""
    return {key: value for key, value in cluster.items() if key != "extensions"}


def _context(config: Kubeconfig, wanted: str | None, paths: list[str]) -> KubeconfigEntry | None:
    name = wanted or config.current_context
    if name and name not in config.contexts:
        raise ClusterError(
            f"there is no context {name} in {series(paths, 'or')}; "
            f"{suggest(name, config.contexts, 'check --kubeconfig and --context')}"
        )
    return config.contexts[name] if name else None


def _target_of(context: KubeconfigEntry, config: Kubeconfig, paths: list[str]) -> ClusterTarget | None:
    """None for a context that names no cluster, as one that only sets a pod's namespace does."""
    warn_of_unknown(context.fields, CONTEXT, context.spot)
    if "cluster" not in context.fields:
        if "user" in context.fields:
            context.spot.error("the context has a user but no cluster", "add one")
        return None
    if (cluster := config.clusters.get(context.fields["cluster"])) is None:
        _report_missing(context, "cluster")
        return None
    check_cluster(cluster)
    target = ClusterTarget(cluster=cluster.fields, user={}, context=context.name, paths=tuple(paths))
    if user := config.users.get(context.fields.get("user", "")):
        check_user(user, cluster)
        return target._replace(user=user.fields, user_name=user.name, user_file=user.spot.document.source)
    # Behind `kubectl proxy` no user is needed.
    if "user" in context.fields and not is_plain_http(cluster.fields):
        _report_missing(context, "user")
    return target


def _report_missing(context: KubeconfigEntry, kind: str) -> None:
    context.spot.at(kind).error(f"there is no {kind} {context.fields[kind]}", "add its file to KUBECONFIG")


def _no_cluster(paths: list[str], context: KubeconfigEntry | None) -> ClusterError:
    if context:
        cause = f"the context {context.name} names none; choose another with --context"
    elif present := list(filter(os.path.exists, paths)):
        cause = f"no current-context is set in {series(present, 'or')}; give --context"
    else:
        cause = f"{os.pathsep.join(paths) or 'a file'} does not exist; set --kubeconfig or KUBECONFIG"
    return ClusterError(f"no cluster is configured, as {cause}")


def _line(problem: Problem) -> str:
    where = ": ".join(filter(None, (problem.place, problem.path)))
    return f"cannot use {where}: {problem.cause}; {problem.fix}"


def _impersonation_of(flags: ConfigFlags, user: Obj) -> Impersonation | None:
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
