"""`render` beside `helm template` and `kustomize build`, all printing the same LWS."""

import json
import re
import tempfile
from functools import partial
from pathlib import Path

from bench.measure import measure, medians, print_header, print_row
from kubectl_lws import api
from tests.support import REVISION, ROOT, execute, load

# Without gangs, which the chart does not print.
SET = re.sub(r" +kubectl-lws/gang.*\n", "", (ROOT / "examples/multi-host.yaml").read_text())


def one_set(number):
    """Each has its own name and model, and so its own revision."""
    return SET.replace("name: llm\n", f"name: llm-{number}\n").replace(
        "405B-Instruct", f"405B-Instruct-{number}"
    )


def many_sets(count):
    return "---\n".join(map(one_set, range(count)))


def prepare(folder, count):
    (folder / "sets.yaml").write_text(many_sets(count))
    # One anchor is enough to send a document to the full parser.
    (folder / "anchored.yaml").write_text(many_sets(count).replace("replicas: 8", "replicas: &n 8"))
    objects = api.render(many_sets(count))
    revisions = [lws["metadata"]["labels"][REVISION] for lws in objects[::2]]
    body = (
        api.to_yaml(objects[:2]).replace("llm-0", "llm-{{ $n }}").replace("Instruct-0", "Instruct-{{ $n }}")
    )
    body = re.sub(f'"?{revisions[0]}"?', "{{ quote $revision }}", body)
    (folder / "chart/templates").mkdir(parents=True)
    (folder / "chart/Chart.yaml").write_text("apiVersion: v2\nname: chart\nversion: 0.1.0\n")
    (folder / "chart/values.yaml").write_text(json.dumps({"revisions": revisions}))
    (folder / "chart/templates/lws.yaml").write_text(
        f"{{{{ range $n, $revision := .Values.revisions }}}}\n---\n{body}{{{{ end }}}}\n"
    )
    assert load(execute("helm", "template", folder / "chart", check=True).out) == objects
    (folder / "lws.yaml").write_text(api.to_yaml(objects))
    (folder / "kustomization.yaml").write_text("resources: [lws.yaml]\n")


def main():
    print_header(
        "Sets",
        "`render`",
        "`helm template`",
        "`kustomize build`",
        "To Helm",
        "`render`, with anchors",
        "To Helm",
    )
    for count, runs in ((1, 21), (100, 9), (1000, 7)):
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch)
            prepare(folder, count)
            renders = (
                partial(measure, "kubectl-lws", "render", "-f", folder / f"{name}.yaml")
                for name in ("sets", "anchored")
            )
            ours, anchored, helm = medians(
                runs, *renders, partial(measure, "helm", "template", folder / "chart")
            )
            (kustomize,) = medians(
                runs if count < 1000 else 1, partial(measure, "kustomize", "build", folder)
            )
            ratios = [f"{cost.seconds / helm.seconds:.2f}" for cost in (ours, anchored)]
            print_row(f"{count:,}", ours, helm, kustomize, ratios[0], anchored, ratios[1])


if __name__ == "__main__":
    main()
