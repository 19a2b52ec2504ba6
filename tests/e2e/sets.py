"""A set of busybox pods, whose version is in the variable RELEASE."""

import os

from tests.support import pair

IMAGE = os.environ.get("E2E_IMAGE", "busybox:1.37")
SERVES = "sleep 2; touch /scratch/ready; sleep 86400 & wait"
BOUNDS = {"prefill": (2, 3), "decode": (2, 3)}


def version(name, script=SERVES, size=None, *, image=IMAGE, **options):
    container = {
        "command": ["sh", "-c", f"trap exit TERM; rm -f /scratch/ready; {script}"],
        "env": [{"name": "RELEASE", "value": name}],
        "readinessProbe": {"exec": {"command": ["test", "-e", "/scratch/ready"]}, "periodSeconds": 1},
        "volumeMounts": [{"name": "scratch", "mountPath": "/scratch"}],
    }
    pod = {
        "volumes": [{"name": "scratch", "emptyDir": {"sizeLimit": "1Mi"}}],
        "terminationGracePeriodSeconds": 5,
    }
    options = {"max_surge": 1, "max_unavailable": 0, "on_failure": "rollback", **options}
    return pair(2, 2, image, size, each={"container": container, "pod": pod}, **options)
