"""Every API version, label, annotation and derived name. Clusters store these: never rename one."""

TOOL = "kubectl-lws"
PREFIX = f"{TOOL}/"
# The second field manager of an External role's replicas. It must not start with `kubectl`.
REPLICAS_MANAGER = "lws-replicas"
# The pattern of a name that Kubernetes calls a DNS label.
DNS_LABEL = "[a-z0-9](?:[-a-z0-9]{0,61}[a-z0-9])?"

SET_GROUP = "disaggregatedset.x-k8s.io"
SET_API = f"{SET_GROUP}/v1"
SET_KIND = "DisaggregatedSet"
SCALER_KIND = "DisaggregatedSetRoleScaler"
LWS_API = "leaderworkerset.x-k8s.io/v1"
LWS_KIND = "LeaderWorkerSet"
BUDGET_API = "policy/v1"
BUDGET_KIND = "PodDisruptionBudget"
# In an LWS's spec: where the partition and the budgets are.
ROLLING = ("rolloutStrategy", "rollingUpdateConfiguration")

APP = "app"
NAME = f"{SET_GROUP}/name"
ROLE = f"{SET_GROUP}/role"
SUBROLE = f"{SET_GROUP}/subrole"
SLICE = f"{SET_GROUP}/slice"
REVISION = f"{SET_GROUP}/revision"
INITIAL_REPLICAS = f"{SET_GROUP}/initial-replicas"
COMPUTE_DOMAIN = f"{SET_GROUP}/auto-compute-domain"
CONTROLLER_REVISION = "controller-revision-hash"
MANAGED_BY = "app.kubernetes.io/managed-by"
ROUTER_ROLE = "llm-d.ai/role"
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
# The prefixes of the labels that a pod gets from its controllers, and not from its template.
LATE_LABELS = (LWS_PREFIX, "statefulset.kubernetes.io/", "apps.kubernetes.io/")

GANG = f"{PREFIX}gang"
GANG_KEY = f"{PREFIX}gang-key"
POOL = f"{PREFIX}pool"
PULLS_FOR = f"{PREFIX}pulls-for"
MAX_REPLICAS = f"{PREFIX}max-replicas"
PHASE = f"{PREFIX}phase"
MESSAGE = f"{PREFIX}message"
EXTRA_GROUP = f"{PREFIX}extra-group"
REPLICAS = f"{PREFIX}replicas"
REQUEST = f"{PREFIX}request"
RETRIED = f"{PREFIX}retried"
SUSPENDED = f"{PREFIX}suspended"
USED_BY = f"{PREFIX}used-by"
ONLY_FOR = f"{PREFIX}only-for"
DRIVER = f"{PREFIX}driver"
BACKGROUND = "background"
DEPLOYMENT = "deployment"
DRIVER_OF = f"{PREFIX}driver-of"
HEALTH = f"{PREFIX}health"
INPUT_HASH = f"{PREFIX}input-hash"
IMPORTED = f"{PREFIX}imported"
IMPORTED_REVISION = f"{PREFIX}imported-revision"
IGNORE_ADVICE = f"{PREFIX}ignore-advice"
DEADLINE = f"{PREFIX}deadline"
WATCHED = f"{PREFIX}watched"

VOLCANO_PREFIX = "volcano.sh/"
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
COMPARE_OPTIONS = "argocd.argoproj.io/compare-options"
IGNORE_HEALTH = "argocd.argoproj.io/ignore-healthcheck"
HOOK = "argocd.argoproj.io/hook"
TRACKING_ID = "argocd.argoproj.io/tracking-id"
INSTALLATION_ID = "argocd.argoproj.io/installation-id"
RESOURCE_POLICY = "helm.sh/resource-policy"
_FLUX = "kustomize.toolkit.fluxcd.io"
FLUX_LABELS = (f"{_FLUX}/name", f"{_FLUX}/namespace")
FLUX_PRUNE = f"{_FLUX}/prune"
FLUX_SUBSTITUTE = f"{_FLUX}/substitute"


def plural(kind: str) -> str:
    """The resource of a kind that we know. Any other needs discovery."""
    return f"{kind.lower()}s"


def base_name(set_name: str) -> str:
    """The name of a set's Lease, and of its hook's ConfigMap, ServiceAccount, Role and RoleBinding."""
    return f"{set_name}-lws"


def job_name(set_name: str) -> str:
    return f"{set_name}-lws-sync"


def background_job_name(set_name: str) -> str:
    """Not the hook's: when an app changes mode, Argo CD would take pruning one Job for running the other."""
    return f"{set_name}-lws-roll"


def foreign_role_name(set_name: str, namespace: str) -> str:
    """Of the Job's Role and RoleBinding where a check has its Service, which sets of one name may share."""
    return f"{base_name(set_name)}.{namespace}"


def state_name(set_name: str) -> str:
    return f"{set_name}-lws-state"


def scaler_name(set_name: str, role: str) -> str:
    return f"{set_name}-{role}"


def owned_labels(set_name: str) -> dict[str, str]:
    return {NAME: set_name, MANAGED_BY: TOOL}


def role_of(labels: dict[str, str]) -> str:
    """The `Role.name` of an LWS or a PodGroup: its role, or `<role>-<pool>` for a pool of `subRoles`."""
    return "-".join(labels[key] for key in (ROLE, POOL) if key in labels)
