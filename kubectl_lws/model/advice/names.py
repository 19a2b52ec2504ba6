"""The name of each kind of advice. Users write these in `ignore-advice`, so never rename one."""

from kubectl_lws.manifests import findings
from kubectl_lws.model.values import one_of

NO_DRAIN = "no-drain"
SHORT_GRACE_PERIOD = "short-grace-period"
NO_EXEC = "no-exec"
PROXY_STOPS_FIRST = "proxy-stops-first"
NO_SCREENER = "no-screener"
SCREENER_MISSES_SET = "screener-misses-set"
SCREENER_COUNTS_WORKERS = "screener-counts-workers"
UNPINNED_IMAGE = "unpinned-image"
UNEVEN_LOAD = "uneven-load"
REVISION_IN_POD_NAME = "revision-in-pod-name"
PATCH_MISSES_SET = findings.PATCH_MISSES_SET
UNSTABLE_CHART = "unstable-chart"

ALL = tuple(value for name, value in dict(globals()).items() if name.isupper())


def parse_names(text: str) -> frozenset[str]:
    return frozenset(one_of(ALL)(name.strip()) for name in text.split(",") if text.strip())
