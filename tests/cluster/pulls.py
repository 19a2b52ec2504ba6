"""The pods of `pre-pull` in a lab."""

PULLS_FOR = "kubectl-lws/pulls-for"


def is_pull(pod):
    return PULLS_FOR in pod["metadata"].get("labels", {})


def pulls(lab):
    return list(filter(is_pull, lab.items("pods")))


def hold_pulls(lab):
    """Returns the function that lets them end."""
    usual = lab.node.start
    lab.node.start = lambda pod: None if is_pull(pod) else usual(pod)
    return lambda: setattr(lab.node, "start", usual)
