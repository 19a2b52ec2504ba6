"""A Helm chart with a set in it, for the tests of everything that reads charts."""

from tests.support import pair, text


def chart_yaml(name="llm", **fields):
    return text({"apiVersion": "v2", "name": name, "version": "0.1.0", **fields})


def chart_files(directory="chart"):
    """The set has the release's name, and takes `image` and `decode` from the values."""
    template = text(pair(2, 99, "IMAGE", name="NAME", namespace="SPACE"))
    actions = {
        "99": ".Values.decode",
        "IMAGE": 'required "give an image" .Values.image | quote',
        "NAME": ".Release.Name",
        "SPACE": ".Release.Namespace",
    }
    for word, action in actions.items():
        template = template.replace(f": {word}\n", f": {{{{ {action} }}}}\n")
    return {
        f"{directory}/Chart.yaml": chart_yaml(),
        f"{directory}/values.yaml": "image: model:a\ndecode: 2\n",
        f"{directory}/templates/set.yaml": template,
    }


def write_files(root, files):
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(content)
