"""The flags that commands share, so that they mean the same everywhere."""

from collections.abc import Callable
from functools import wraps
from typing import Any

import click

from kubectl_lws.cli.inputs import ChartFlags, Inputs
from kubectl_lws.cli.streams import note_cluster_flags
from kubectl_lws.cluster.kube.flags import ConfigFlags
from kubectl_lws.model.options import OPTIONS

Function = Callable[..., Any]
Decorator = Callable[[Function], Function]


def _all(*decorators: Decorator) -> Decorator:
    def decorate(function: Function) -> Function:
        for decorator in reversed(decorators):
            function = decorator(function)
        return function

    return decorate


def output(*formats: str) -> Decorator:
    return click.option(
        "-o",
        "--output",
        type=click.Choice(formats),
        default=formats[0],
        show_default=True,
        help="The format to print.",
    )


def _chart_list(flag: str, name: str, metavar: str, what: str) -> Decorator:
    text = f"For a Helm chart: {what}. Repeatable."
    return click.option(flag, name, multiple=True, metavar=metavar, help=text)


namespace = click.option(
    "-n", "--namespace", default="", metavar="NAME", help="The namespace, where a manifest names none."
)
colour = click.option(
    "--color",
    type=click.Choice(("auto", "always", "never")),
    default="auto",
    help="auto colours a terminal, unless NO_COLOR is set.",
)
_cluster = _all(
    click.option("--context", metavar="NAME", help="The kubeconfig context to use."),
    click.option(
        "--kubeconfig", metavar="FILE", help="The kubeconfig file. Default: KUBECONFIG, then ~/.kube/config."
    ),
    click.option("--as", "as_user", metavar="USER", help="The user or service account to impersonate."),
    click.option(
        "--as-group", "as_groups", multiple=True, metavar="GROUP", help="A group to impersonate. Repeatable."
    ),
    click.option("--as-uid", metavar="UID", help="The UID to impersonate."),
)
_files = _all(
    click.option(
        "-f",
        "--filename",
        "paths",
        multiple=True,
        metavar="FILE|DIR|-",
        help="Manifests, a kustomize directory or a Helm chart to read. Repeatable.",
    ),
    click.option("-R", "--recursive", is_flag=True, help="Also read the subdirectories of a directory."),
    click.option("-k", "--kustomize", metavar="DIR", help="A kustomize directory to build and read."),
)
_chart = _all(
    _chart_list("--values", "values_files", "FILE", "a values file"),
    _chart_list("--set", "assignments", "KEY=VALUE", "a value, as Helm's --set reads it"),
    _chart_list("--set-string", "string_assignments", "KEY=VALUE", "a value that stays a string"),
    _chart_list("--set-file", "file_assignments", "KEY=FILE", "a value that is a file's content"),
    _chart_list(
        "--api-versions", "api_versions", "LIST", "APIs to add to .Capabilities, which always has LWS's"
    ),
    click.option(
        "--release-name",
        default="",
        metavar="NAME",
        help="For a Helm chart: the release's name. Default: the chart's.",
    ),
)
_options = _all(*(click.option(f"--{name}", metavar=o.metavar, help=o.help) for name, o in OPTIONS.items()))


def cluster(function: Function) -> Function:
    """Adds kubectl's flags for choosing a cluster, and passes them on as `config`."""

    @wraps(function)
    def collect(**values: Any) -> Any:
        config = ConfigFlags(**{name: values.pop(name) for name in ConfigFlags._fields})
        note_cluster_flags(config.words())
        return function(config=config, **values)

    return _cluster(collect)


def options(function: Function) -> Function:
    """Adds `-n`, the flags for a chart and a flag for each option, and passes them on as `inputs`."""
    return _all(namespace, _chart, _options)(_with_inputs(function))


def inputs(function: Function) -> Function:
    """As `options`, with `-f`, `-R` and `-k` too."""
    return _files(options(function))


def files(function: Function) -> Function:
    """As `inputs`, without the flags for options."""
    return _all(_files, namespace, _chart)(_with_inputs(function))


def _with_inputs(function: Function) -> Function:
    @wraps(function)
    def collect(**values: Any) -> Any:
        given = {name: values.pop(name.replace("-", "_"), None) for name in OPTIONS}
        inputs = Inputs(
            paths=values.pop("paths", ()),
            recursive=values.pop("recursive", False),
            kustomize=values.pop("kustomize", None),
            namespace=values.pop("namespace"),
            overrides={name: text for name, text in given.items() if text is not None},
            chart=ChartFlags(**{name: values.pop(name) for name in ChartFlags._fields}),
        )
        return function(inputs=inputs, **values)

    return collect
