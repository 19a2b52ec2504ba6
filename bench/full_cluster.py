"""Start-ups on full nodes, with the real kube-scheduler. With LWS_MANAGER, beside the upstream controller."""

import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from pathlib import Path

from bench.cluster import Chain
from bench.measure import print_header, print_row
from tests.cluster.judge import image_of
from tests.cluster.lab import Lab
from tests.cluster.plane import Plane
from tests.rollout.exhaustive import fewest_startups
from tests.support import STRATEGIES, gpus, pair, rolling

SHAPES = (((4, 2), (1, 1)), ((5, 3), (1, 1)), ((8, 4), (2, 2)))
SPARE_GROUPS = (0, 1, 2)
# Well above the seconds that it takes to find a shortage, as a real start-up is.
START_SECONDS = 45


def startups(lab, sizes, budget, spare, strategy):
    """With no strategy, by the upstream controller."""
    each = {"spec": rolling(maxSurge=budget[0], maxUnavailable=budget[1]), "container": gpus(8)}
    lab.nodes.add(*[8] * (sum(sizes) + spare))
    lab.node.start = lambda pod: START_SECONDS if image_of(pod) == "b" else 0
    chain = Chain(lab)
    for image in "ab":
        if strategy:
            driver = lab.start(pair(*sizes, image, each=each, strategy=strategy))
        else:
            lab.kubectl("apply", "-f", lab.file(pair(*sizes, image, each=each)))
        if image == "a":
            lab.judge.await_groups("a", ready=True, prefill=sizes[0], decode=sizes[1])
    while +lab.judge.now.ready != {("prefill", "b"): sizes[0], ("decode", "b"): sizes[1]}:
        if not _anything_happens(lab):
            pending = sum(not pod["spec"].get("nodeName") for pod in lab.items("pods"))
            return f"hangs, {pending} Pending"
    if strategy:
        # In place, surge groups make up the full count while the lowest ordinals are still to start.
        driver.succeeds()
    return chain.finished


def _anything_happens(lab):
    seen = len(lab.judge.moments)
    for _ in range(2 * START_SECONDS):
        time.sleep(1)
        if len(lab.judge.moments) > seen:
            return True
    return False


def best(sizes, budget, spare, strategy):
    return fewest_startups([(size, *budget) for size in sizes], strategy == "partition", [1, 1], spare)


def main():
    cases = [(*shape, spare) for shape in SHAPES for spare in SPARE_GROUPS]
    with tempfile.TemporaryDirectory() as scratch, Plane(Path(scratch)) as plane, ExitStack() as stack:

        def new_lab():
            return stack.enter_context(closing(Lab(plane, Path(tempfile.mkdtemp(dir=scratch)))))

        # All cases run at once, so they share the scheduler that the first node starts.
        new_lab().nodes.add(0)

        def run(case, strategy):
            lab = new_lab()
            lab.node.scheduled = True
            return startups(lab, *case, strategy) if strategy or plane.manager else "needs LWS_MANAGER"

        with ThreadPoolExecutor(3 * len(cases)) as pool:
            results = {case: [pool.submit(run, case, each) for each in (*STRATEGIES, None)] for case in cases}
    strategies = (f"`{name}` (best)" for name in STRATEGIES)
    print_header(
        "Prefill, decode", "maxSurge, maxUnavailable", "Spare groups", *strategies, "Upstream controller"
    )
    for (sizes, budget, spare), (*ours, upstream) in results.items():
        cells = (
            f"{r.result()} ({best(sizes, budget, spare, s)})" for r, s in zip(ours, STRATEGIES, strict=True)
        )
        print_row(
            *(", ".join(map(str, numbers)) for numbers in (sizes, budget)), spare, *cells, upstream.result()
        )


if __name__ == "__main__":
    main()
