"""What the real kubelet 1.34 and containerd write into a pod's status and Events."""

CREATING = {"waiting": {"reason": "ContainerCreating"}}
NO_COMMAND = {"terminated": {"exitCode": 128, "reason": "StartError"}}
# It gets no DisruptionTarget condition.
EMPTY_DIR = {
    "phase": "Failed",
    "reason": "Evicted",
    "message": 'Usage of EmptyDir volume "cache" exceeds the limit "1Mi". ',
}


def _unresolved(image):
    return f'failed to pull and unpack image "{image}": failed to resolve reference "{image}"'


def not_found(image):
    return f"rpc error: code = NotFound desc = {_unresolved(image)}: {image}: not found"


def too_many_requests(image):
    status = "status code [manifests d]: 429 Too Many Requests"
    return f"{_unresolved(image)}: pulling from host registry failed with {status}"


def backing_off(image, error):
    message = f'Back-off pulling image "{image}": ErrImagePull: {error}'
    return {"waiting": {"reason": "ImagePullBackOff", "message": message}}


def exited(code, when):
    return {"terminated": {"exitCode": code, "reason": "Error", "finishedAt": when}}
