"""What a driver in a Deployment costs once its rollout has ended."""

import re
import subprocess
import tempfile
import time
from collections import Counter
from contextlib import closing
from pathlib import Path

from bench.measure import print_header, print_row
from tests.cluster.client import until
from tests.cluster.lab import Lab
from tests.cluster.plane import Plane
from tests.cluster.pod.tools import driver_pod, render
from tests.support import environment, pair

IDLE_SECONDS = 600


def idle(lab):
    # The benchmark runs the pod's command itself, behind a proxy that counts its requests.
    lab.node.runs_job = lambda pod: False
    lab.kubectl("apply", "-f", "-", stdin=render(lab, pair(20, 10)))
    pod, proxy, log = until(lambda: driver_pod(lab))["metadata"], lab.proxy(), lab.folder / "driver.log"
    env = environment(
        POD_NAME=pod["name"],
        POD_UID=pod["uid"],
        POD_IP="127.0.0.1",
        INPUT_HASH=pod["annotations"]["kubectl-lws/input-hash"],
        KUBECONFIG=proxy.kubeconfig,
    )
    with log.open("w") as err:
        driver = subprocess.Popen(["kubectl-lws", "driver", "llm"], env=env, stdout=err, stderr=err)
    lab.cleanup.callback(driver.kill)
    until(lambda: "Healthy" in log.read_text(), log.read_text, 600)
    time.sleep(10)
    before = len(proxy.requests)
    time.sleep(IDLE_SECONDS)
    kinds = Counter("watch=" in str(request) for request in proxy.requests[before:])
    peak = int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{driver.pid}/status").read_text())[1])
    return kinds[True], kinds[False], f"{peak / 1024:.0f} MB"


def main():
    print_header("Watches opened again", "Other requests", "Memory")
    with (
        tempfile.TemporaryDirectory() as scratch,
        Plane(Path(scratch)) as plane,
        closing(Lab(plane, Path(scratch))) as lab,
    ):
        print_row(*idle(lab))


if __name__ == "__main__":
    main()
