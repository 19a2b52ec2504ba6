"""The oidc and gcp auth-providers. The `kubernetes` client renews their tokens, and we save the result."""

import os
import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import certifi
from kubernetes.client.configuration import Configuration
from kubernetes.config import kube_config

from kubectl_lws.cluster.kube.config.target import Target
from kubectl_lws.errors import ClusterError, InputError
from kubectl_lws.manifests.findings import Findings
from kubectl_lws.manifests.yaml.reader import Reader
from kubectl_lws.manifests.yaml.writer import document_yaml
from kubectl_lws.objects import dig
from kubectl_lws.text import shorten

_TOKENS = {"oidc": ("id-token", "refresh-token"), "gcp": ("access-token", "expiry")}
# A JWT whose claims are {"exp":0}.
_EXPIRED = "e30.eyJleHAiOjB9.e30"


def provider_token(target: Target, say: Callable[[str], None]) -> str:
    """Renewed tokens replace the old ones in `target.user`, and in its file."""
    provider = target.user["auth-provider"]
    name, saved = provider["name"], provider.setdefault("config", {})
    # With no CA the client would not check the issuer's certificate, and it fails without the other two.
    defaults = {"idp-certificate-authority": certifi.where(), "client-secret": "", "id-token": _EXPIRED}
    config = {**defaults, **{key: value for key, value in saved.items() if value}}
    client: Any = kube_config
    settings: Any = Configuration()
    try:
        client.KubeConfigLoader(
            {
                "contexts": [{"name": "only", "context": {"cluster": "only", "user": "only"}}],
                "clusters": [{"name": "only", "cluster": {}}],
                "users": [{"name": "only", "user": {"auth-provider": {"name": name, "config": config}}}],
            },
            active_context="only",
        ).load_and_set(settings)
    except Exception as error:
        # A refusal surfaces as whatever the client or its OAuth library trips over first.
        cause = shorten(" ".join(str(error).split()), 400)
        raise ClusterError(
            f"the {name} auth-provider cannot renew its token: {cause}; log in again"
        ) from None
    token: str = config.get("id-token" if name == "oidc" else "access-token", _EXPIRED)
    if token == _EXPIRED:
        raise ClusterError(f"the {name} auth-provider has no token; log in again")
    renewed = {key: config[key] for key in _TOKENS[name] if config.get(key, "") != saved.get(key, "")}
    if renewed and name == "oidc":
        try:
            _save(target, renewed, spent=saved["refresh-token"])
        except (OSError, InputError) as error:
            say(f"warning: cannot save the renewed token in {target.user_file}: {error}; log in again later")
    saved.update(renewed)
    return token


def _save(target: Target, tokens: dict[str, str], spent: str) -> None:
    """An issuer may accept each refresh token only once, so losing the new one would log kubectl out."""
    path = Path(target.user_file).resolve()
    if not path.is_file():
        raise OSError("it is not a file")
    lock, findings = Path(f"{target.user_file}.lock"), Findings()
    # kubectl takes the same lock.
    lock.touch(exist_ok=False)
    try:
        documents = [part.data for part in Reader(findings).parts(path.read_bytes(), str(path))]
        findings.settle()
        for user in (dig(documents[0], "users") or ()) if documents else ():
            config = dig(user, "user", "auth-provider", "config")
            if dig(user, "name") == target.user_name and dig(config, "refresh-token") == spent:
                config.update(tokens)
                _replace(path, "---\n".join(map(document_yaml, documents)))
    finally:
        lock.unlink()


def _replace(path: Path, text: str) -> None:
    with tempfile.TemporaryDirectory(dir=path.parent) as folder:
        draft = Path(folder, path.name)
        draft.write_text(text, encoding="utf-8")
        shutil.copymode(path, draft)
        os.replace(draft, path)
