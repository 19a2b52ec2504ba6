"""The sets that the simulated tests roll out."""

from tests.support import gpus, make_set, pair, role


def version(image, prefill=2, decode=2, size=None, *, each_pod=8, slices=1, group=None, **options):
    each = {"container": gpus(each_pod), "group": group}
    return pair(prefill, decode, image, size, each=each, spec={"slices": slices}, **options)


def mixed(image, prefill, decode, *, pods=(4, 8), size=None, slices=1, **options):
    """`pods` has the GPUs of one prefill pod and of one decode pod."""
    roles = (
        role(name, groups, image, size, container=gpus(each))
        for name, groups, each in zip(("prefill", "decode"), (prefill, decode), pods, strict=True)
    )
    return make_set(*roles, spec={"slices": slices}, **options)
