"""Idle GPU time in a rollout, with and without `pre-pull`, on a full cluster of 6 nodes with 8 GPUs each.

It serves each release's image itself, on 127.0.0.1: BENCH_IMAGE, from a registry that speaks plain HTTP, with
one more layer that is slow to pull. So the nodes must run on this machine.
"""

import gzip
import hashlib
import io
import itertools
import json
import secrets
import sys
import tarfile
import threading
import time
import urllib.request
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from bench.measure import print_header, print_row
from bench.real_pods import Namespace, engines, setting
from tests.support import STRATEGIES, gpus, rolling

SIZES, GPUS, PULL_SECONDS = (4, 2), 8, 40
_MANIFEST = "application/vnd.oci.image.manifest.v1+json"
UPSTREAM = "upstream"


def _digest(data):
    return f"sha256:{hashlib.sha256(data).hexdigest()}"


class Registry(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.files, self.slow = {}, set()
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def new_image(self):
        """One that no node has. They have its lower layers, which it therefore need not serve."""
        host, _, reference = setting("BENCH_IMAGE").partition("/")
        name, _, tag = reference.partition(":")

        def fetch(path):
            request = urllib.request.Request(f"http://{host}/v2/{name}/{path}", headers={"Accept": _MANIFEST})
            with urllib.request.urlopen(request) as reply:
                return json.load(reply)

        def stored(data, like):
            self.files[_digest(data)] = data
            return {"mediaType": like["mediaType"], "digest": _digest(data), "size": len(data)}

        manifest, release, archive = fetch(f"manifests/{tag}"), secrets.token_hex(4), io.BytesIO()
        with tarfile.open(fileobj=archive, mode="w") as tar:
            tar.addfile(tarfile.TarInfo(release))
        config = fetch(f"blobs/{manifest['config']['digest']}")
        config["rootfs"]["diff_ids"].append(_digest(archive.getvalue()))
        config.pop("history", None)
        manifest["layers"].append(stored(gzip.compress(archive.getvalue()), manifest["layers"][-1]))
        manifest["config"] = stored(json.dumps(config).encode(), manifest["config"])
        self.slow.add(manifest["layers"][-1]["digest"])
        data = json.dumps(manifest).encode()
        self.files[release] = self.files[_digest(data)] = data
        return f"127.0.0.1:{self.server_port}/engine:{release}"


class _Handler(BaseHTTPRequestHandler):
    def do_HEAD(self):
        name = self.path.partition("?")[0].rpartition("/")[2]
        data = self.server.files.get(name, b"")
        self.send_response(200 if data else 404)
        for pair in (("Content-Type", _MANIFEST), ("Content-Length", len(data))):
            self.send_header(*pair)
        self.end_headers()
        return data, name in self.server.slow

    def do_GET(self):
        data, slow = self.do_HEAD()
        time.sleep(PULL_SECONDS if slow else 0)
        self.wfile.write(data)

    def log_message(self, *arguments):
        pass


def roll(space, driver, release, image=None, **options):
    """The seconds for which a GPU had no Ready group, on average, and those that the rollout took."""
    options = options if driver == UPSTREAM else {**options, "strategy": driver}
    budgets = rolling(maxSurge=0, maxUnavailable=1)
    dset = engines(SIZES, release, image=image, container=gpus(GPUS), spec=budgets, **options)
    seen, start = len(space.history), time.monotonic()
    space.apply(dset, "kubectl" if driver == UPSTREAM else "kubectl-lws")
    space.await_only(release, SIZES)
    changes = itertools.pairwise(space.history[seen:])
    idle = sum((sum(SIZES) - ready) * (until - since) for (since, ready), (until, _) in changes)
    return idle / sum(SIZES), time.monotonic() - start


def main():
    registry = Registry()
    print_header("Rolled by", "Warm nodes", "A new image", "A new image, with `pre-pull`")
    for driver in sys.argv[1:] or (*STRATEGIES, UPSTREAM):
        with Namespace() as space:
            roll(space, driver, "first")
            results = [roll(space, driver, "warm"), roll(space, driver, "cold", registry.new_image())]
            if driver != UPSTREAM:
                results.append(roll(space, driver, "pulled", registry.new_image(), pre_pull="true"))
        cells = [f"{idle:.1f} s ({idle / results[0][0]:.2f}), in {took:.0f} s" for idle, took in results]
        print_row("The upstream controller" if driver == UPSTREAM else f"`{driver}`", *[*cells, "None"][:3])


if __name__ == "__main__":
    main()
