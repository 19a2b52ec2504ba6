"""From a rise in load to the first new pod, in the middle of a rollout, with the real HPA controller."""

import statistics
import tempfile
import time
from contextlib import closing
from pathlib import Path

from bench.measure import print_header, print_row
from tests.cluster.autoscaler import PER_GROUP, HpaController, hpa_on_load
from tests.cluster.client import until
from tests.cluster.judge import image_of
from tests.cluster.lab import Lab
from tests.cluster.plane import Plane
from tests.support import STRATEGIES, pair, rolling

# Each rise is beyond the HPA's tolerance of 10%.
LOADS = (4, 5, 6, 7, 8, 10, 12, 14)
LONGEST_WAIT = 30


def delays(lab, strategy):
    """With no `strategy`, the upstream controller runs the set."""
    controller, scaler = HpaController(lab), hpa_on_load(fewest=LOADS[0])
    lab.node.start = lambda pod: None if image_of(pod) == "b" else 0
    for image in "ab":
        each = {"spec": rolling(maxSurge=1, maxUnavailable=1)}
        if strategy:
            lab.start(pair(None, 2, image, each=each, strategy=strategy), scaler)
        else:
            lab.kubectl("apply", "-f", lab.file(pair(None, 2, image, each=each), scaler))
        until(lambda image=image: lab.judge.now.issued["prefill", image])
        time.sleep(10)
    for groups in LOADS[1:]:
        lab.judge.catch_up()
        before, began = set(lab.judge.pods), time.monotonic()
        controller.report(groups * PER_GROUP)
        while set(lab.judge.pods) <= before and time.monotonic() - began < LONGEST_WAIT:
            time.sleep(0.02)
        yield time.monotonic() - began
        # Not a multiple of the HPA's period.
        time.sleep(3.3)


def main():
    with tempfile.TemporaryDirectory() as scratch, Plane(Path(scratch)) as plane:
        print_header("Rolled out by", "Median", "Longest", f"Rises with no pod in {LONGEST_WAIT} s")
        for strategy in (*STRATEGIES, *([None] if plane.manager else ())):
            with closing(Lab(plane, Path(scratch))) as lab:
                seconds = list(delays(lab, strategy))
            followed = [each for each in seconds if each < LONGEST_WAIT]
            figures = [f"{pick(followed):.1f} s" if followed else "-" for pick in (statistics.median, max)]
            name = f"`{strategy}`" if strategy else "The upstream controller"
            print_row(name, *figures, f"{len(seconds) - len(followed)} of {len(seconds)}")


if __name__ == "__main__":
    main()
