"""`render` beside `helm template` and `kustomize build`, all printing the same LWS."""

import json
import re
import tempfile
from functools import partial
from pathlib import Path

from bench.measure import measure, medians, print_header, print_row
from kubectl_lws import api
from tests.support import REVISION, ROOT, execute, load

HELM = "`helm template`"
# Without gangs, which the chart does not print.
SET = re.sub(r" +kubectl-lws/gang.*\n", "", (ROOT / "examples/multi-host.yaml").read_text())

# The same decode role as people write it when they repeat nothing of prefill.
ANCHORS = {
    "metadata:\n        annotations:": "metadata: &queue\n        annotations:",
    "leaderWorkerTemplate:": "leaderWorkerTemplate: &group",
    "spec:\n              termination": "spec: &pod\n              termination",
    "- name: vllm": "- &vllm\n                  name: vllm",
    "memory: 512Gi": "memory: &memory 512Gi",
    "limits:\n                      memory: 512Gi": "limits:\n                      memory: *memory",
}
DECODE = """\
    - name: decode
      metadata: *queue
      spec:
        replicas: 4
        leaderWorkerTemplate:
          <<: *group
          workerTemplate:
            metadata:
              labels: {llm-d.ai/role: decode}
            spec:
              <<: *pod
              containers:
                - <<: *vllm
"""


def with_merges():
    prefill, _, decode = SET.partition("    - name: decode\n")
    for plain, anchored in ANCHORS.items():
        prefill = prefill.replace(plain, anchored, 1)
    return prefill + DECODE + re.search(r"(?s) +args:\n.*?\n(?= +env:)", decode)[0]


FORMS = {
    "`render`": SET,
    "`render`, decode merged from prefill": with_merges(),
    "`render`, written out but for one alias": SET.replace("size: 2", "size: &size 2", 1).replace(
        "size: 2", "size: *size"
    ),
    "`render`, through the full reader": SET.replace("replicas: 8", "replicas:\t8"),
}


def one_set(number, form=SET):
    """Each has its own name and model, and so its own revision."""
    return form.replace("name: llm\n", f"name: llm-{number}\n").replace(
        "405B-Instruct", f"405B-Instruct-{number}"
    )


def many_sets(count, form=SET):
    return "---\n".join(one_set(number, form) for number in range(count))


def prepare(folder, count):
    objects = api.render(many_sets(count))
    for number, form in enumerate(FORMS.values()):
        (folder / f"{number}.yaml").write_text(text := many_sets(count, form))
        assert api.render(text) == objects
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


def costs(count, runs):
    """Each program's cost for `count` sets, and how that compares with Helm's."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        prepare(folder, count)
        commands = {
            name: partial(measure, "kubectl-lws", "render", "-f", folder / f"{number}.yaml")
            for number, name in enumerate(FORMS)
        }
        commands[HELM] = partial(measure, "helm", "template", folder / "chart")
        found = dict(zip(commands, medians(runs, *commands.values()), strict=True))
        (found["`kustomize build`"],) = medians(
            runs if count < 1000 else 1, partial(measure, "kustomize", "build", folder)
        )
    return {name: f"{cost} ({cost.seconds / found[HELM].seconds:.2f})" for name, cost in found.items()}


def main():
    columns = {
        "1 set": costs(1, runs=41),
        "100 sets": costs(100, runs=9),
        "1,000 sets": costs(1000, runs=7),
    }
    print_header("Program", *columns)
    for name in columns["1 set"]:
        print_row(name, *(column[name] for column in columns.values()))


if __name__ == "__main__":
    main()
