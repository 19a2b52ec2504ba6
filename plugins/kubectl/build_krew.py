"""Builds a krew archive that needs only Python 3.11 or later, and its manifest with the checksum."""

import argparse
import hashlib
import shutil
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

from kubectl_lws.manifests.yaml.writer import document_yaml
from kubectl_lws.version import VERSION

HERE = Path(__file__).resolve().parent
# Later releases of the client need compiled packages, which would tie the archive to one platform.
# What is compiled in the rest only adds speed, and is skipped where it does not fit.
PURE_CLIENT = "kubernetes==35.0.0"


def build_archive(archive: Path) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch)
        install = [sys.executable, "-m", "pip", "install", "--quiet", "--no-compile", "--no-warn-conflicts"]
        subprocess.run([*install, "--target", root / "lib", HERE.parent.parent, PURE_CLIENT], check=True)
        shutil.rmtree(root / "lib/bin")
        for record in root.glob("lib/*.dist-info/direct_url.json"):
            record.unlink()
        for name in ("kubectl-lws", "kubectl_complete-lws"):
            shutil.copy(HERE / "launcher", root / name)
        with tarfile.open(archive, "w:gz") as tar:
            for path in sorted(root.iterdir()):
                tar.add(
                    path,
                    path.name,
                    filter=lambda info: info.replace(uid=0, gid=0, uname="", gname="", deep=False),
                )


def krew_manifest(archive: Path, uri: str) -> dict:
    platform = {
        "selector": {"matchExpressions": [{"key": "os", "operator": "In", "values": ["darwin", "linux"]}]},
        "uri": uri,
        "sha256": hashlib.sha256(archive.read_bytes()).hexdigest(),
        "bin": "kubectl-lws",
    }
    spec = {
        "version": f"v{VERSION}",
        "shortDescription": "Render and roll out DisaggregatedSets",
        "description": "Renders DisaggregatedSets into LeaderWorkerSets, and rolls them out in lockstep.",
        "caveats": "Needs python3, 3.11 or later. For completion, link kubectl_complete-lws onto PATH.",
        "platforms": [platform],
    }
    return {
        "apiVersion": "krew.googlecontainertools.github.com/v1alpha2",
        "kind": "Plugin",
        "metadata": {"name": "lws"},
        "spec": spec,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--output-dir", type=Path, default=Path("dist"))
    parser.add_argument("--base-url", help="where the archive will be published; default: its local path")
    arguments = parser.parse_args()
    arguments.output_dir.mkdir(parents=True, exist_ok=True)
    archive = arguments.output_dir / f"kubectl-lws-{VERSION}.tar.gz"
    build_archive(archive)
    uri = (
        f"{arguments.base_url.rstrip('/')}/{archive.name}"
        if arguments.base_url
        else archive.resolve().as_uri()
    )
    manifest = arguments.output_dir / "lws.yaml"
    manifest.write_text(document_yaml(krew_manifest(archive, uri)))
    print(archive, manifest, sep="\n")


if __name__ == "__main__":
    main()
