"""Finds changed files that configure a chart which we do not build, so that the user is told of them."""

from collections.abc import Iterator

from kubectl_lws.errors import Problem
from kubectl_lws.manifests.sources.applications import sources_of
from kubectl_lws.manifests.sources.files import CHART
from kubectl_lws.manifests.sources.layout import is_inside, mentions
from kubectl_lws.manifests.sources.releases import Releases
from kubectl_lws.manifests.yaml.reader import Reader
from kubectl_lws.objects import dig

_COMPARE = "compare two outputs of helm template with `diff OLD NEW`, or skip this with --exclude"


def not_read(place: str, cause: str, fix: str) -> Problem:
    return Problem(place=place, path="", cause=f"not read: {cause}", fix=fix, severity="note")


def unread_files(releases: Releases, paths: list[str]) -> Iterator[Problem]:
    """`paths` are the changed files that no release uses as its values or its Application."""
    layout, charts = releases.layout, releases.charts
    for root in sorted(layout.roots_over(paths)):
        if any(mentions(content, "helmCharts") for content in layout.kustomizations_under(root)):
            yield not_read(root, "the charts under its helmCharts", _COMPARE)
    for path, content in layout.tree.read(filter(layout.is_manifest, paths)).items():
        is_object = mentions(content, "kind")
        steers = mentions(content, "HelmRelease") or mentions(content, "argoproj.io/v1alpha1")
        if not (steers or charts.by_directory) or (
            is_object and not steers and mentions(content, "apiVersion")
        ):
            continue
        for data in (part.data for part in Reader().parts(content, path)):
            if isinstance(data, dict) and (note := _note(releases, path, data)):
                yield note
                break


def _note(releases: Releases, path: str, data: dict[str, object]) -> Problem | None:
    charts, kind = releases.charts, data.get("kind")
    if kind == "HelmRelease":
        return not_read(path, "the chart of this HelmRelease", _COMPARE)
    if kind and "apiVersion" in data:
        for source in sources_of(data):
            folder = str(source.get("path", "")).removeprefix("./").rstrip("/")
            helm = "helm" in source or "values" in str(dig(source, "plugin"))
            local = folder in charts.by_directory
            if "chart" in source or (charts.matters(folder) if local else helm):
                return not_read(path, f"the chart of this {kind}", _COMPARE)
        return None
    if path.endswith(CHART) or any(part.startswith(".") for part in path.split("/")):
        return None
    owners = [chart for chart in charts.by_directory if is_inside(path, chart) and chart != "."]
    for chart in filter(charts.matters, owners or charts.roots):
        # A chart's own defaults are always read.
        if path.removeprefix(f"{chart}/") == "values.yaml":
            return None
        if len(data.keys() & charts.value_names(chart)) * 2 > len(data):
            fix = "name it with --values or in an Application, or skip it with --exclude"
            return not_read(path, f"it looks like values for {chart}, but no release has it", fix)
    return None
