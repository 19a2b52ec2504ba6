"""`make demo`: a lockstep rollout on a full cluster, and a bad release that goes back, on the tests' control
plane. Everything listens on 127.0.0.1 and lives in a temporary folder, and nothing stays running."""

import signal
import subprocess
import sys
import tempfile
from contextlib import ExitStack, closing
from pathlib import Path

from tests.cluster.lab import Lab
from tests.cluster.plane import Plane
from tests.support import BIN, ROOT, environment

_START_SECONDS = 3


def explain(text):
    print(f"\n# {text}", flush=True)


def run(lab, *arguments, expected=0):
    print(f"$ kubectl lws {' '.join(arguments)}", flush=True)
    command, env = [BIN / "kubectl-lws", *arguments], environment(KUBECONFIG=lab.kubeconfig)
    if (code := subprocess.run(command, cwd=lab.folder, env=env).returncode) != expected:
        sys.exit(f"error: that should have exited with {expected}, and not with {code}")


def show(lab):
    manifest = (ROOT / "examples/full-cluster.yaml").read_text()
    # The fake kubelet lets an image that ends in `crash` do so.
    for name, tag in (("v1", "v1"), ("v2", "v2"), ("v3", "v3-crash")):
        (lab.folder / f"{name}.yaml").write_text(manifest.replace("model:v1", f"model:{tag}"))
    lab.nodes.add(*[8] * 6)

    explain("4 prefill and 2 decode groups take all 48 GPUs of the six nodes.")
    run(lab, "apply", "-f", "v1.yaml")
    lab.node.start = lambda pod: _START_SECONDS

    explain("A commit changes the image. Before it merges, diff says what it will restart.")
    run(lab, "diff", "v1.yaml", "v2.yaml", expected=1)

    explain("Both roles move together, with no spare GPU, and at most one group of each is down.")
    run(lab, "apply", "-f", "v2.yaml")

    explain("The next release crashes. It stops at its first groups, and the fleet goes back by itself.")
    run(lab, "apply", "-f", "v3.yaml", expected=1)
    run(lab, "rollout", "history", "llm")


def main():
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    explain(
        "The API server and the scheduler are real. The nodes, the pods and the LWS controller are simulated."
    )
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="kubectl-lws-demo-")))
        print("Starting a control plane on 127.0.0.1 ...", flush=True)
        plane = stack.enter_context(Plane(folder))
        show(stack.enter_context(closing(Lab(plane, folder))))
    explain("The control plane has stopped, and nothing is left running.")


if __name__ == "__main__":
    try:
        main()
    except KeyboardInterrupt:
        sys.exit(130)
