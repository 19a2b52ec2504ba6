"""The driver on the tests' control plane. With LWS_MANAGER, beside the upstream controller."""

import tempfile
from contextlib import closing
from pathlib import Path

from bench.measure import measure, print_header, print_row
from tests.cluster.judge import image_of, label
from tests.cluster.lab import Lab
from tests.cluster.plane import Plane
from tests.support import STRATEGIES, pair, rolling

SHAPES = (((5, 2), (2, 1)), ((8, 4), (2, 2)), ((4, 4), (1, 1)), ((20, 10), (3, 3)))
START_SECONDS = 6


class Chain:
    """The longest chain of start-ups in which each got its node after the one before it was Ready."""

    def __init__(self, lab):
        self.depths, self.finished = {}, 0
        lab.client.watch(lab.path("pods"), self.observe, lab.judge.closed)

    def observe(self, kind, pod):
        if label(pod, "name") and image_of(pod) == "b" and pod["spec"].get("nodeName"):
            depth = self.depths.setdefault(pod["metadata"]["uid"], self.finished + 1)
            if any(
                (c["type"], c["status"]) == ("Ready", "True") for c in pod["status"].get("conditions", ())
            ):
                self.finished = max(self.finished, depth)


def startups(lab, sizes, budget, strategy):
    budgets = {"spec": rolling(maxSurge=budget[0], maxUnavailable=budget[1])}
    lab.node.start = lambda pod: START_SECONDS if image_of(pod) == "b" else 0
    chain = Chain(lab)
    for image in "ab":
        if strategy:
            lab.apply(pair(*sizes, image, each=budgets, strategy=strategy))
        else:
            lab.kubectl("apply", "-f", lab.file(pair(*sizes, image, each=budgets)))
        lab.judge.await_groups(image, ready=True, prefill=sizes[0], decode=sizes[1])
    return chain.finished


def load_of(lab, groups, strategy):
    options = {"max_surge": "10%", "max_unavailable": "10%", "strategy": strategy}
    old, new = (pair(groups * 2 // 3, groups // 3, image, **options) for image in "ab")
    lab.start(old).succeeds(900)
    proxy = lab.proxy()
    cost = measure("kubectl-lws", "apply", "-f", lab.file(new), KUBECONFIG=proxy.kubeconfig)
    return f"{len(proxy.requests)} requests, {cost.megabytes:.0f} MB"


def main():
    with tempfile.TemporaryDirectory() as scratch, Plane(Path(scratch)) as plane:

        def run(benchmark, *arguments):
            with closing(Lab(plane, Path(scratch))) as lab:
                return benchmark(lab, *arguments)

        print_header(
            "Prefill, decode",
            "maxSurge, maxUnavailable",
            *(f"`{name}`" for name in STRATEGIES),
            "Upstream controller",
        )
        for shape in SHAPES:
            counts = [run(startups, *shape, strategy) for strategy in STRATEGIES]
            upstream = run(startups, *shape, None) if plane.manager else "needs LWS_MANAGER"
            print_row(*(", ".join(map(str, numbers)) for numbers in shape), *counts, upstream)
        print_header("Strategy", "30 groups", "300 groups")
        for strategy in STRATEGIES:
            print_row(f"`{strategy}`", *(run(load_of, groups, strategy) for groups in (30, 300)))


if __name__ == "__main__":
    main()
