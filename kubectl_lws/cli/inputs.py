"""The input that `-f`, `-R`, `-k`, `-n` and the option flags describe."""

from functools import partial

from kubectl_lws.errors import InputError, LimitError, bad_input
from kubectl_lws.fast_typing import TYPE_CHECKING, NamedTuple
from kubectl_lws.manifests.document import Document
from kubectl_lws.manifests.findings import Findings
from kubectl_lws.manifests.sources.files import manifests_in, read_input
from kubectl_lws.manifests.yaml.reader import Reader
from kubectl_lws.model.options import check_overrides
from kubectl_lws.model.validation.names import DNS_FIX, is_dns_label
from kubectl_lws.render.core import Rendering, render
from kubectl_lws.text import shorten

if TYPE_CHECKING:
    from kubectl_lws.manifests.sources.helm import HelmOptions


def check_name(name: str | None, place: str) -> None:
    if name and not is_dns_label(name):
        raise bad_input(place, f"'{shorten(name)}' is not a DNS label", DNS_FIX)


class ChartFlags(NamedTuple):
    values_files: tuple[str, ...] = ()
    assignments: tuple[str, ...] = ()
    string_assignments: tuple[str, ...] = ()
    file_assignments: tuple[str, ...] = ()
    api_versions: tuple[str, ...] = ()
    release_name: str = ""


class Inputs(NamedTuple):
    paths: tuple[str, ...]
    recursive: bool
    kustomize: str | None
    namespace: str
    overrides: dict[str, str]
    chart: ChartFlags = ChartFlags()
    # Whether a chart is built twice, to see if the results differ. Off where no advice is shown.
    checks_charts: bool = True

    @property
    def has_chart(self) -> bool:
        found = (each for path in self.paths for each in manifests_in(path, recursive=self.recursive))
        return any(kind == "helm" for _, kind in found)

    def check_chart_flags(self) -> None:
        if any(self.chart) and not self.has_chart:
            from kubectl_lws.manifests.sources.helm import CHART_FLAGS

            cause = f"{CHART_FLAGS} are for a Helm chart, and the input has none"
            raise bad_input("", cause, "give the directory that has the Chart.yaml")

    def check_chart_namespace(self) -> None:
        """A chart is built before the kubeconfig is read, so the namespace cannot come from there."""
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
        reader = reader or Reader()
        documents = (
            self._read(reader, self.kustomize, "kustomize") if self.kustomize else self._read_paths(reader)
        )
        if not (documents or reader.findings.errors or may_be_empty):
            fix = "check the path, or add -R for subdirectories"
            raise bad_input(self.kustomize or ", ".join(self.paths), "no manifests were found", fix)
        return documents, reader.findings

    def render(self, *, driven: bool = False, may_be_empty: bool = False) -> Rendering:
        documents, findings = self.read(may_be_empty=may_be_empty)
        return render(documents, findings, self.overrides, self.namespace, driven=driven, admit=driven)

    def helm_options(self) -> "HelmOptions":
        from kubectl_lws.manifests.sources.helm import HelmOptions

        given = self.chart
        pairs = [pair.partition("=") for text in given.file_assignments for pair in text.split(",")]
        if not all(key and file for key, _, file in pairs):
            raise bad_input("--set-file", "it takes a key and a file", "write KEY=FILE")
        return HelmOptions(
            name=given.release_name,
            namespace=self.namespace,
            values_files=given.values_files,
            assignments=given.assignments,
            string_assignments=given.string_assignments,
            file_values={key: file for key, _, file in pairs},
            api_versions=given.api_versions,
        )

    def _read_paths(self, reader: Reader) -> list[Document]:
        """A path that cannot be read is reported with the other problems. Only a limit stops at once."""
        documents = []
        for path in self.paths:
            try:
                for found, kind in manifests_in(path, recursive=self.recursive):
                    documents += self._read(reader, found, kind)
            except LimitError:
                raise
            except InputError as error:
                for problem in error.problems:
                    reader.findings.add(problem)
        return documents

    def _read(self, reader: Reader, path: str, kind: str) -> list[Document]:
        if kind == "kustomize":
            from kubectl_lws.manifests.sources.kustomize import read_kustomization

            return read_kustomization(reader, path)
        if kind == "helm":
            from kubectl_lws.manifests.sources.helm import template

            build = partial(template, path, self.helm_options(), path)
            documents = reader.read(build(), f"<helm template {path}>")
            if self.checks_charts:
                from kubectl_lws.model.advice.charts import advise_on_chart

                advise_on_chart(documents, partial(build, later=True), reader.findings)
            return documents
        return reader.read(read_input(path), "<stdin>" if path == "-" else path)
