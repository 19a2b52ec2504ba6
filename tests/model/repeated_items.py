"""Lists with a repeated item: those that the API server refuses, and those that it accepts."""


def twice(**item):
    return [item, dict(item)]


CONTAINER = {"name": "helper", "image": "i"}
SPREAD = {"maxSkew": 1, "topologyKey": "zone", "whenUnsatisfiable": "DoNotSchedule"}
RULE = {"action": "Restart", "exitCodes": {"operator": "In", "values": [1, 1]}}
# By the path of the second item.
REFUSED = {
    "containers[0].env[1]": {
        "container": {"env": [{"name": "A", "value": "1"}, {"name": "A", "value": "2"}]}
    },
    "containers[0].ports[1]": {
        "container": {"ports": [{"containerPort": 80, "name": "a"}, {"containerPort": 80, "protocol": "TCP"}]}
    },
    "containers[0].volumeMounts[1]": {
        "container": {"volumeMounts": [{"name": name, "mountPath": "/m"} for name in "ab"]}
    },
    "containers[0].volumeDevices[1]": {"container": {"volumeDevices": twice(name="a", devicePath="/d")}},
    "containers[0].resources.claims[1]": {"container": {"resources": {"claims": twice(name="a")}}},
    "containers[0].restartPolicyRules[0].exitCodes.values[1]": {"container": {"restartPolicyRules": [RULE]}},
    "containers[1]": {"pod": {"containers": twice(**CONTAINER)}},
    "initContainers[1]": {"pod": {"initContainers": twice(**CONTAINER)}},
    "initContainers[0].env[1]": {"pod": {"initContainers": [{**CONTAINER, "env": twice(name="A")}]}},
    "ephemeralContainers[1]": {"pod": {"ephemeralContainers": twice(**CONTAINER)}},
    "volumes[1]": {"pod": {"volumes": twice(name="a")}},
    "hostAliases[1]": {"pod": {"hostAliases": twice(ip="10.0.0.1")}},
    "imagePullSecrets[1]": {"pod": {"imagePullSecrets": twice(name="a")}},
    "resourceClaims[1]": {"pod": {"resourceClaims": twice(name="a")}},
    "schedulingGates[1]": {"pod": {"schedulingGates": twice(name="a")}},
    "topologySpreadConstraints[1]": {"pod": {"topologySpreadConstraints": twice(**SPREAD)}},
}
ACCEPTED = [
    {"container": {"ports": [{"containerPort": 80}, {"containerPort": 80, "protocol": "UDP"}]}},
    {
        "container": {"volumeMounts": [{"name": "a", "mountPath": path} for path in ("/a", "/b")]},
        "pod": {"volumes": [{"name": "a"}]},
    },
    {"container": {"envFrom": twice(configMapRef={"name": "a"}), "args": ["-v", "-v"]}},
    {"pod": {"tolerations": twice(key="gpu")}},
    {"pod": {"topologySpreadConstraints": [SPREAD, {**SPREAD, "whenUnsatisfiable": "ScheduleAnyway"}]}},
]
