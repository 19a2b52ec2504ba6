"""Every API version, label, annotation and derived name. Clusters store these: never rename one."""

TOOL = "kubectl-lws"
PREFIX = f"{TOOL}/"
# The second field manager of an External role's replicas. It must not start with `kubectl`.
REPLICAS_MANAGER = "lws-replicas"

SET_GROUP = "disaggregatedset.x-k8s.io"
SET_API = f"{SET_GROUP}/v1"
SET_KIND = "DisaggregatedSet"
SCALER_KIND = "DisaggregatedSetRoleScaler"
LWS_API = "leaderworkerset.x-k8s.io/v1"
LWS_KIND = "LeaderWorkerSet"
# In an LWS's spec: where the partition and the budgets are.
ROLLING = ("rolloutStrategy", "rollingUpdateConfiguration")

APP = "app"
NAME = f"{SET_GROUP}/name"
ROLE = f"{SET_GROUP}/role"
SLICE = f"{SET_GROUP}/slice"
REVISION = f"{SET_GROUP}/revision"
INITIAL_REPLICAS = f"{SET_GROUP}/initial-replicas"
CONTROLLER_REVISION = "controller-revision-hash"
MANAGED_BY = "app.kubernetes.io/managed-by"
POD_LABELS = (APP, NAME, ROLE, SLICE, REVISION)

_LWS = "leaderworkerset.sigs.k8s.io"
LWS_PREFIX = f"{_LWS}/"
LWS_NAME = f"{_LWS}/name"
GROUP_INDEX = f"{_LWS}/group-index"
WORKER_INDEX = f"{_LWS}/worker-index"
TEMPLATE_HASH = f"{_LWS}/template-revision-hash"
GROUP_SIZE = f"{_LWS}/size"
LEADER_NAME = f"{_LWS}/leader-name"
EXCLUSIVE_TOPOLOGY = f"{_LWS}/exclusive-topology"
SUBGROUP_EXCLUSIVE_TOPOLOGY = f"{_LWS}/subgroup-exclusive-topology"
EXCLUSIVE_KEYS = (EXCLUSIVE_TOPOLOGY, SUBGROUP_EXCLUSIVE_TOPOLOGY)

GANG = f"{PREFIX}gang"
GANG_KEY = f"{PREFIX}gang-key"
MAX_REPLICAS = f"{PREFIX}max-replicas"
PHASE = f"{PREFIX}phase"
MESSAGE = f"{PREFIX}message"
EXTRA_GROUP = f"{PREFIX}extra-group"
REQUEST = f"{PREFIX}request"
RETRIED = f"{PREFIX}retried"
SUSPENDED = f"{PREFIX}suspended"
USED_BY = f"{PREFIX}used-by"

VOLCANO_QUEUE = "scheduling.volcano.sh/queue-name"
VOLCANO_GROUP = "scheduling.k8s.io/group-name"
COSCHEDULING_GROUP = "scheduling.x-k8s.io/pod-group"
KUEUE_GROUP = "kueue.x-k8s.io"
KUEUE_QUEUE = f"{KUEUE_GROUP}/queue-name"
KUEUE_WORKLOAD = f"{KUEUE_GROUP}/prebuilt-workload-name"
DELETION_COST = "controller.kubernetes.io/pod-deletion-cost"
LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"

SYNC_WAVE = "argocd.argoproj.io/sync-wave"
SYNC_OPTIONS = "argocd.argoproj.io/sync-options"


def plural(kind: str) -> str:
    """The resource of a kind that we know. Any other needs discovery."""
    return f"{kind.lower()}s"


def base_name(set_name: str) -> str:
    """The name of a set's Lease, and of its hook's ConfigMap, ServiceAccount, Role and RoleBinding."""
    return f"{set_name}-lws"


def job_name(set_name: str) -> str:
    return f"{set_name}-lws-sync"


def state_name(set_name: str) -> str:
    return f"{set_name}-lws-state"


def owned_labels(set_name: str) -> dict[str, str]:
    return {NAME: set_name, MANAGED_BY: TOOL}
