"""The input that `-f`, `-R`, `-k`, `-n` and the option flags describe."""

from typing import NamedTuple

from kubectl_lws.errors import bad_input
from kubectl_lws.manifests.document import Document
from kubectl_lws.manifests.findings import Findings
from kubectl_lws.manifests.sources.files import ChartFlags, manifests_in, read_kustomization, read_paths
from kubectl_lws.manifests.yaml.reader import Reader
from kubectl_lws.model.options import check_overrides
from kubectl_lws.model.validation.names import DNS_FIX, is_dns_label
from kubectl_lws.render.core import Rendering, render
from kubectl_lws.text import shorten


def check_name(name: str | None, place: str) -> None:
    if name and not is_dns_label(name):
        raise bad_input(place, f"'{shorten(name)}' is not a DNS label", DNS_FIX)


class Inputs(NamedTuple):
    paths: tuple[str, ...]
    recursive: bool
    kustomize: str | None
    namespace: str
    overrides: dict[str, str]
    chart: ChartFlags = ChartFlags()

    @property
    def has_chart(self) -> bool:
        found = (each for path in self.paths for each in manifests_in(path, recursive=self.recursive))
        return any(each.tool == "helm" for each in found)

    def check_chart_flags(self) -> None:
        if any(self.chart) and not self.has_chart:
            cause = "--values, --set and --release-name are for a Helm chart, and the input has none"
            raise bad_input("", cause, "give the directory that has the Chart.yaml")

    def check_chart_namespace(self) -> None:
        """For a command whose namespace would come from the kubeconfig, after the chart has been built."""
        if not self.namespace and self.has_chart:
            raise bad_input("", "a chart needs its release's namespace", "give -n")

    def check_flags(self) -> None:
        check_overrides(self.overrides, "--{}")
        check_name(self.namespace, "--namespace")

    def read(
        self, *, may_be_empty: bool = False, reader: Reader | None = None
    ) -> tuple[list[Document], Findings]:
        self.check_flags()
        if bool(self.paths) == bool(self.kustomize):
            cause = "-f and -k exclude each other" if self.paths else "there is no input"
            raise bad_input("", cause, "give -f FILE, -f DIR, -f - or -k DIR")
        # One side of a comparison may be a plain file, and the other a chart.
        if not may_be_empty:
            self.check_chart_flags()
        reader = reader or Reader(Findings())
        if self.kustomize:
            documents = read_kustomization(reader, self.kustomize)
        else:
            documents = read_paths(
                reader, self.paths, recursive=self.recursive, chart=self.chart, namespace=self.namespace
            )
        if not (documents or reader.findings.errors or may_be_empty):
            fix = "check the path, or add -R for subdirectories"
            raise bad_input(self.kustomize or ", ".join(self.paths), "no manifests were found", fix)
        return documents, reader.findings

    def render(self, *, driven: bool = False, may_be_empty: bool = False) -> Rendering:
        return render(*self.read(may_be_empty=may_be_empty), self.overrides, self.namespace, driven=driven)
