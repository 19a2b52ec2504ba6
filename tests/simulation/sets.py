"""The sets that the simulated tests roll out."""

from tests.support import gpus, pair


def version(image, prefill=2, decode=2, size=None, *, each_pod=8, slices=1, group=None, **options):
    each = {"container": gpus(each_pod), "group": group}
    return pair(prefill, decode, image, size, each=each, spec={"slices": slices}, **options)
