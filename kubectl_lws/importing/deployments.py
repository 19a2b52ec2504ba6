"""A Deployment as a role. No LWS can adopt its pods, so the set starts others beside them."""

from kubectl_lws import keys
from kubectl_lws.manifests.findings import Spot
from kubectl_lws.objects import Obj, api_group, dig, labels_of, put
from kubectl_lws.text import series

# In `--role`, as in kubectl, this comes before a Deployment's name.
PREFIX = "deployment/"
TEMPLATE = ("leaderWorkerTemplate", "workerTemplate")
_INSTEAD = {
    "minReadySeconds": f"set {keys.PREFIX}min-ready on the set",
    "progressDeadlineSeconds": f"set {keys.PREFIX}progress-deadline on the set if an hour does not suit",
    "paused": f"pin the set with {keys.PREFIX}partition",
}


def is_deployment(obj: Obj) -> bool:
    return (api_group(obj), obj["kind"]) == ("apps", "Deployment")


def lws_spec(spot: Spot) -> Obj:
    """For the Deployment at `spot`, with its budgets. Its faults show once the set is validated."""
    deployment = spot.document.data
    for field, fix in _INSTEAD.items():
        if dig(deployment, "spec", field):
            spot.at("spec", field).warn("a role has no such field, so it is left out", fix)
    strategy, replicas = dig(deployment, "spec", "strategy"), dig(deployment, "spec", "replicas")
    budgets: Obj = {"maxSurge": 0, "maxUnavailable": "100%"}
    if dig(strategy, "type") == "Recreate":
        cause = "the role's budgets say the same as Recreate, so each release stops serving"
        spot.at("spec", "strategy").warn(cause, "lower its maxUnavailable to keep serving")
    else:
        given = {field: dig(strategy, "rollingUpdate", field) for field in budgets}
        budgets = {field: "25%" if value is None else value for field, value in given.items()}
    spec = put({"replicas": 1 if replicas is None else replicas}, keys.ROLLING, budgets)
    # By default LWS would replace the whole pod when one of its containers restarts.
    spec[TEMPLATE[0]] = {"restartPolicy": "None", TEMPLATE[1]: dig(deployment, "spec", "template")}
    return spec


def warn_of_app_label(spot: Spot) -> None:
    if app := labels_of(dig(spot.document.data, "spec", "template")).get(keys.APP):
        spot.at("spec", "template", "metadata", "labels", keys.APP).warn(
            "the set overwrites this label, so a Service or InferencePool that selects by it misses its pods",
            f"first select by another label of the role's pods. `kubectl label pods -l app={app} KEY=VALUE` "
            "gives one to those that run",
        )


def steps_to_move(names: list[str], *, beside_lws: bool) -> list[str]:
    targets = " ".join(PREFIX + name for name in names)
    steps = [
        f"Under Argo CD, prevent pruning: kubectl annotate {targets} {keys.SYNC_OPTIONS}=Prune=false",
        "Apply this output. Its pods start beside the old ones, and share their traffic. With no room for "
        "both, start each role at 1 replica, and raise that as you scale its Deployment down",
        f"Once the roles are Ready at full size: kubectl delete {targets}",
    ]
    if beside_lws:
        steps.insert(0, "Take the LWS over first: import with no deployment/NAME, and apply that")
    head = f"note: the pods of {series(names)} cannot be taken over, since no LWS can adopt a Deployment's"
    return [f"{head}. To move with no downtime:", *(f"  {n}. {step}" for n, step in enumerate(steps, 1))]
