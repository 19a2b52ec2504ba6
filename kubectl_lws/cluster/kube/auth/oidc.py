"""The oidc auth-provider. The `kubernetes` client's has no timeout, does not verify a public issuer, and
on Python 3.13 refuses an older CA, so this one goes through our own transport."""

import json
import os
import shutil
import tempfile
import time
from base64 import urlsafe_b64decode
from collections.abc import Callable
from pathlib import Path
from urllib.parse import quote_plus, urlencode

import urllib3

from kubectl_lws.cluster.kube.auth.credential import Credential, basic, bearer
from kubectl_lws.cluster.kube.config.target import ClusterTarget
from kubectl_lws.cluster.kube.transport import Transport
from kubectl_lws.errors import ClusterError, InputError
from kubectl_lws.manifests.findings import Findings
from kubectl_lws.manifests.yaml.reader import Reader
from kubectl_lws.manifests.yaml.writer import document_yaml
from kubectl_lws.objects import Obj, dig
from kubectl_lws.text import shorten

_MARGIN_SECONDS = 10
_REQUEST_SECONDS = 30


def oidc_credential(target: ClusterTarget, say: Callable[[str], None]) -> Credential:
    """Renewed tokens replace the old ones in `target.user`, and in its file."""
    config = target.user["auth-provider"].setdefault("config", {})
    if _expiry(config.get("id-token", "")) < time.time() + _MARGIN_SECONDS:
        try:
            tokens = _refresh(config)
        except (ClusterError, urllib3.exceptions.HTTPError, OSError, ValueError) as error:
            cause = shorten(str(error), 400)
            raise ClusterError(
                f"the oidc auth-provider cannot renew its token: {cause}; log in again"
            ) from None
        try:
            _save_tokens(target, tokens, spent=config["refresh-token"])
        except (OSError, InputError) as error:
            say(f"warning: cannot save the renewed token in {target.user_file}: {error}; log in again later")
        config.update(tokens)
    # If our clock is ahead, a new token looks expired. Use it for a while, and let the server judge.
    renew_at = max(_expiry(config["id-token"]) - _MARGIN_SECONDS, time.time() + _MARGIN_SECONDS)
    return Credential(authorization=bearer(config["id-token"]), renew_at=renew_at)


def _expiry(token: str) -> float:
    """When a JWT expires, or 0 if the token is not one."""
    try:
        _, claims, _ = token.split(".")
        return float(json.loads(urlsafe_b64decode(claims + "==")).get("exp", "inf"))
    except (ValueError, TypeError, AttributeError):
        return 0


def _refresh(config: Obj) -> dict[str, str]:
    for required in ("refresh-token", "idp-issuer-url", "client-id"):
        if not config.get(required):
            raise ClusterError(f"it has no {required}")
    discovery = f"{config['idp-issuer-url'].rstrip('/')}/.well-known/openid-configuration"
    if not isinstance(endpoint := dig(_ask(config, discovery), "token_endpoint"), str):
        raise ClusterError("the issuer names no token_endpoint")
    grant = {"grant_type": "refresh_token", "refresh_token": config["refresh-token"]}
    client, secret = config["client-id"], config.get("client-secret", "")
    # Issuers differ in where they want the client's name and secret. kubectl tries both too.
    answer = _ask(config, endpoint, grant, basic(f"{quote_plus(client)}:{quote_plus(secret)}"))
    if "error" in answer:
        in_form = {"client_id": client, **({"client_secret": secret} if secret else {})}
        answer = _ask(config, endpoint, {**grant, **in_form})
    if not isinstance(answer.get("id_token"), str):
        raise ClusterError(f"the issuer answered {answer.get('error', 'without an id_token')}")
    return {
        "id-token": answer["id_token"],
        "refresh-token": str(answer.get("refresh_token") or config["refresh-token"]),
    }


def _ask(config: Obj, url: str, form: dict[str, str] | None = None, authorization: str = "") -> Obj:
    address = urllib3.util.parse_url(url)
    trust = {key.removeprefix("idp-"): value for key, value in config.items() if value and "authority" in key}
    transport = Transport({"server": f"{address.scheme}://{address.netloc}", **trust})
    headers = {"Accept": "application/json", "Content-Type": "application/x-www-form-urlencoded"}
    with transport.pool(key_pair=b"") as pool:
        response = pool.urlopen(
            "POST" if form else "GET",
            transport.request_target(address.request_uri),
            body=urlencode(form) if form else None,
            headers={**headers, **({"Authorization": authorization} if authorization else {})},
            timeout=_REQUEST_SECONDS,
            retries=False,
            assert_same_host=False,
        )
    try:
        return dict(response.json())
    except (ValueError, TypeError):
        return {"error": f"HTTP {response.status}"}


def _save_tokens(target: ClusterTarget, tokens: dict[str, str], spent: str) -> None:
    """The only write to a kubeconfig. An issuer may accept a refresh token only once, so losing the new one
    would log kubectl out. If the file no longer has the `spent` token, a newer login is there, and stays."""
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
