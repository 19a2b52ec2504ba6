# How a strategic-merge patch applies: roles merge by name, and pod templates as they do in a Deployment.
definitions:
  io.x-k8s.disaggregatedset.v1.DisaggregatedSet:
    x-kubernetes-group-version-kind:
      - {group: disaggregatedset.x-k8s.io, version: v1, kind: DisaggregatedSet}
    type: object
    properties:
      spec:
        type: object
        properties:
          roles:
            type: array
            x-kubernetes-patch-strategy: merge
            x-kubernetes-patch-merge-key: name
            items:
              $ref: "#/definitions/io.x-k8s.disaggregatedset.v1.Role"
  io.x-k8s.disaggregatedset.v1.Role:
    type: object
    properties:
      subRoles:
        type: array
        x-kubernetes-patch-strategy: merge
        x-kubernetes-patch-merge-key: name
        items:
          type: object
      spec:
        type: object
        properties:
          leaderWorkerTemplate:
            type: object
            properties:
              leaderTemplate:
                $ref: "#/definitions/io.k8s.api.core.v1.PodTemplateSpec"
              workerTemplate:
                $ref: "#/definitions/io.k8s.api.core.v1.PodTemplateSpec"
