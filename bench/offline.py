"""The planner, the diff hook, growth with the input, and the cost of refusing input past a limit."""

import tempfile
from functools import partial
from pathlib import Path

from bench.measure import measure, medians, print_header, print_row
from bench.render import many_sets, one_set
from tests.manifests.oversized import CASES
from tests.support import STRATEGIES, Repo, make_set, role, write


def planner(folder):
    print_header("`plan`, 10 roles of 1,000 groups", "Default budgets (1,000 steps)", "Budgets of 10%")
    file = write(folder / "plan.yaml", make_set(*(role(f"r{n}", 1000) for n in range(10))))
    for strategy in STRATEGIES:
        budgets = ((), ("--max-surge=10%", "--max-unavailable=10%"))
        command = ("kubectl-lws", "plan", "-f", file, "--strategy", strategy)
        print_row(f"`{strategy}`", *medians(5, *(partial(measure, *command, *flags) for flags in budgets)))


LAYOUTS = {
    "A file for each set": lambda count: {f"sets/{n}.yaml": one_set(n) for n in range(count)},
    "All in one file": lambda count: {"sets/0.yaml": many_sets(count)},
    "A kustomization for each set": lambda count: {
        f"{n}/{name}": content
        for n in range(count)
        for name, content in (("set.yaml", one_set(n)), ("kustomization.yaml", "resources:\n- set.yaml\n"))
    },
}


def hook(folder):
    print_header("`hook diff`, one set changed", "1 set", "1,000 sets", "Ratio")
    for name, layout in LAYOUTS.items():
        hooks = []
        for count in (1, 1000):
            repo, files = Repo(folder / f"{name} {count}"), layout(count)
            repo.commit(files)
            path, content = next(iter(files.items()))
            repo.stage({path: content.replace("v0.28.0", "v0.28.1", 1)})
            hooks.append(
                partial(measure, "kubectl-lws", "hook", "diff", "--fail-on=rollout", code=1, cwd=repo.path)
            )
        costs = medians(11, *hooks)
        print_row(name, *costs, f"{costs[1].seconds / costs[0].seconds:.2f}")


def growth(folder):
    counts = (1000, 2000, 4000, 8000)
    print_header("Sets", *(f"{count:,}" for count in counts))
    for count in counts:
        (folder / f"{count}.yaml").write_text(many_sets(count))
    print_row(
        "`render`", *(measure("kubectl-lws", "render", "-f", folder / f"{count}.yaml") for count in counts)
    )


def limits(folder):
    print_header("Past the limit on", "Refused after")
    for name, case in CASES.items():
        (folder / "limit.yaml").write_text(case.make())
        print_row(
            name, *medians(3, partial(measure, "kubectl-lws", "render", "-f", folder / "limit.yaml", code=2))
        )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        for benchmark in (planner, hook, growth, limits):
            benchmark(Path(scratch))
