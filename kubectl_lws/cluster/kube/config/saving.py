"""The one write to a kubeconfig. An issuer may accept each refresh token only once, so losing the new
one would log kubectl out."""

import os
import shutil
import tempfile
from pathlib import Path

from kubectl_lws.cluster.kube.config.target import Target
from kubectl_lws.manifests.findings import Findings
from kubectl_lws.manifests.yaml.reader import Reader
from kubectl_lws.manifests.yaml.writer import document_yaml
from kubectl_lws.objects import dig


def save_tokens(target: Target, tokens: dict[str, str], spent: str) -> None:
    """Only in place of the refresh token that was `spent`: any other is from a newer login."""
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
