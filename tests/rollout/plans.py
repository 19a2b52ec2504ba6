"""What `plan -o json` says of one set."""

from kubectl_lws import api
from tests.support import text


def plan(new, old=None, **flags):
    options = {name.replace("_", "-"): value for name, value in flags.items()}
    return api.plan(text(new), old=old and text(old), options=options)["sets"][0]


def column(result, name, field):
    return [step["roles"][name][field] for step in result["steps"]]
