"""The fields and types of a DisaggregatedSet.

A type is a simple name, `a|b` for a choice, `[]T` for a list, `{}T` for a map, or the name of another
entry. A final `!` marks a required field. `scripts/generate_pod_schema.py` writes the pod's part.
"""

from kubectl_lws.model.revision.fields import GROUP_FIELDS, SPEC_FIELDS
from kubectl_lws.model.tables import POD_TYPES

SCALE_UP, SCALE_DOWN = "scaleUpDuringRollout", "scaleDownDuringRollout"

# In these an unknown field is an error. In the rest it passes with a warning, as LWS moves fast.
CLOSED: dict[str, dict[str, str]] = {
    "Set": {
        "apiVersion": "string",
        "kind": "string",
        "metadata": "SetMetadata!",
        "spec": "SetSpec!",
        "status": "any",
    },
    "SetMetadata": {
        "name": "string!",
        "namespace": "string",
        "labels": "{}string",
        "annotations": "{}string",
        # What `kubectl get -o yaml` adds.
        **dict.fromkeys(("uid", "resourceVersion", "generation", "creationTimestamp", "selfLink"), "any"),
        **dict.fromkeys(("managedFields", "ownerReferences", "finalizers", "generateName"), "any"),
        **dict.fromkeys(("deletionTimestamp", "deletionGracePeriodSeconds"), "any"),
    },
    "SetSpec": {
        "roles": "[]Role!",
        "slices": "integer",
        "placementPolicy": "Placement",
        "rolloutStrategy": "SetRollout",
        "maxConcurrentSlices": "amount",
        # parse.py checks this one.
        "scalingPolicy": "any",
    },
    "SetRollout": {"canary": "Canary", "maxConcurrentSlices": "amount"},
    "Canary": {"percent": "integer", "dimension": "Groups|Slices"},
    "Placement": {"type": "None|ExclusiveSlice|ExclusiveTopology", "topology": "string"},
    "Role": {
        "name": "string!",
        "metadata": "RoleMetadata",
        "scaling": "Scaling",
        "subRoles": "[]SubRole",
        "spec": "RoleSpec!",
    },
    "SubRole": {
        "name": "string!",
        "replicas": "integer",
        "scaling": "Scaling",
        "maxSurge": "amount",
        "maxUnavailable": "amount",
    },
    "RoleMetadata": {
        "labels": "{}string",
        "annotations": "{}string",
        "name": "string",
        "namespace": "string",
        "finalizers": "[]string",
    },
    "Scaling": {"mode": "Static|External"},
}

TYPES: dict[str, dict[str, str]] = {
    **POD_TYPES,
    **CLOSED,
    "Metadata": CLOSED["RoleMetadata"],
    "RoleSpec": {name: field.type for name, field in SPEC_FIELDS.items()},
    "GroupTemplate": {name: field.type for name, field in GROUP_FIELDS.items()},
    "SubGroupPolicy": {"subGroupPolicyType": "LeaderWorker|LeaderExcluded", "subGroupSize": "integer!"},
    "NetworkConfig": {"subdomainPolicy": "Shared|UniquePerReplica"},
    "RolloutStrategy": {"type": "RollingUpdate|", "rollingUpdateConfiguration": "RollingUpdate"},
    "RollingUpdate": {"partition": "amount", "maxUnavailable": "amount", "maxSurge": "amount"},
}
