# The fields of a set that follow when a generator's hash, namePrefix or nameSuffix renames an object.
nameReference:
  - kind: ConfigMap
    version: v1
    fieldSpecs:
      - {kind: DisaggregatedSet, path: spec/roles/spec/leaderWorkerTemplate/leaderTemplate/spec/containers/env/valueFrom/configMapKeyRef/name}
      - {kind: DisaggregatedSet, path: spec/roles/spec/leaderWorkerTemplate/leaderTemplate/spec/containers/envFrom/configMapRef/name}
      - {kind: DisaggregatedSet, path: spec/roles/spec/leaderWorkerTemplate/leaderTemplate/spec/initContainers/env/valueFrom/configMapKeyRef/name}
      - {kind: DisaggregatedSet, path: spec/roles/spec/leaderWorkerTemplate/leaderTemplate/spec/initContainers/envFrom/configMapRef/name}
      - {kind: DisaggregatedSet, path: spec/roles/spec/leaderWorkerTemplate/leaderTemplate/spec/volumes/configMap/name}
      - {kind: DisaggregatedSet, path: spec/roles/spec/leaderWorkerTemplate/leaderTemplate/spec/volumes/projected/sources/configMap/name}
      - {kind: DisaggregatedSet, path: spec/roles/spec/leaderWorkerTemplate/workerTemplate/spec/containers/env/valueFrom/configMapKeyRef/name}
      - {kind: DisaggregatedSet, path: spec/roles/spec/leaderWorkerTemplate/workerTemplate/spec/containers/envFrom/configMapRef/name}
      - {kind: DisaggregatedSet, path: spec/roles/spec/leaderWorkerTemplate/workerTemplate/spec/initContainers/env/valueFrom/configMapKeyRef/name}
      - {kind: DisaggregatedSet, path: spec/roles/spec/leaderWorkerTemplate/workerTemplate/spec/initContainers/envFrom/configMapRef/name}
      - {kind: DisaggregatedSet, path: spec/roles/spec/leaderWorkerTemplate/workerTemplate/spec/volumes/configMap/name}
      - {kind: DisaggregatedSet, path: spec/roles/spec/leaderWorkerTemplate/workerTemplate/spec/volumes/projected/sources/configMap/name}
  - kind: Secret
    version: v1
    fieldSpecs:
      - {kind: DisaggregatedSet, path: spec/roles/spec/leaderWorkerTemplate/leaderTemplate/spec/containers/env/valueFrom/secretKeyRef/name}
      - {kind: DisaggregatedSet, path: spec/roles/spec/leaderWorkerTemplate/leaderTemplate/spec/containers/envFrom/secretRef/name}
      - {kind: DisaggregatedSet, path: spec/roles/spec/leaderWorkerTemplate/leaderTemplate/spec/initContainers/env/valueFrom/secretKeyRef/name}
      - {kind: DisaggregatedSet, path: spec/roles/spec/leaderWorkerTemplate/leaderTemplate/spec/initContainers/envFrom/secretRef/name}
      - {kind: DisaggregatedSet, path: spec/roles/spec/leaderWorkerTemplate/leaderTemplate/spec/imagePullSecrets/name}
      - {kind: DisaggregatedSet, path: spec/roles/spec/leaderWorkerTemplate/leaderTemplate/spec/volumes/secret/secretName}
      - {kind: DisaggregatedSet, path: spec/roles/spec/leaderWorkerTemplate/leaderTemplate/spec/volumes/projected/sources/secret/name}
      - {kind: DisaggregatedSet, path: spec/roles/spec/leaderWorkerTemplate/leaderTemplate/spec/volumes/csi/nodePublishSecretRef/name}
      - {kind: DisaggregatedSet, path: spec/roles/spec/leaderWorkerTemplate/workerTemplate/spec/containers/env/valueFrom/secretKeyRef/name}
      - {kind: DisaggregatedSet, path: spec/roles/spec/leaderWorkerTemplate/workerTemplate/spec/containers/envFrom/secretRef/name}
      - {kind: DisaggregatedSet, path: spec/roles/spec/leaderWorkerTemplate/workerTemplate/spec/initContainers/env/valueFrom/secretKeyRef/name}
      - {kind: DisaggregatedSet, path: spec/roles/spec/leaderWorkerTemplate/workerTemplate/spec/initContainers/envFrom/secretRef/name}
      - {kind: DisaggregatedSet, path: spec/roles/spec/leaderWorkerTemplate/workerTemplate/spec/imagePullSecrets/name}
      - {kind: DisaggregatedSet, path: spec/roles/spec/leaderWorkerTemplate/workerTemplate/spec/volumes/secret/secretName}
      - {kind: DisaggregatedSet, path: spec/roles/spec/leaderWorkerTemplate/workerTemplate/spec/volumes/projected/sources/secret/name}
      - {kind: DisaggregatedSet, path: spec/roles/spec/leaderWorkerTemplate/workerTemplate/spec/volumes/csi/nodePublishSecretRef/name}
  - kind: PersistentVolumeClaim
    version: v1
    fieldSpecs:
      - {kind: DisaggregatedSet, path: spec/roles/spec/leaderWorkerTemplate/leaderTemplate/spec/volumes/persistentVolumeClaim/claimName}
      - {kind: DisaggregatedSet, path: spec/roles/spec/leaderWorkerTemplate/workerTemplate/spec/volumes/persistentVolumeClaim/claimName}
  - kind: ServiceAccount
    version: v1
    fieldSpecs:
      - {kind: DisaggregatedSet, path: spec/roles/spec/leaderWorkerTemplate/leaderTemplate/spec/serviceAccountName}
      - {kind: DisaggregatedSet, path: spec/roles/spec/leaderWorkerTemplate/workerTemplate/spec/serviceAccountName}
  - kind: ResourceClaim
    fieldSpecs:
      - {kind: DisaggregatedSet, path: spec/roles/spec/leaderWorkerTemplate/leaderTemplate/spec/resourceClaims/resourceClaimName}
      - {kind: DisaggregatedSet, path: spec/roles/spec/leaderWorkerTemplate/workerTemplate/spec/resourceClaims/resourceClaimName}
  - kind: ResourceClaimTemplate
    fieldSpecs:
      - {kind: DisaggregatedSet, path: spec/roles/spec/leaderWorkerTemplate/leaderTemplate/spec/resourceClaims/resourceClaimTemplateName}
      - {kind: DisaggregatedSet, path: spec/roles/spec/leaderWorkerTemplate/workerTemplate/spec/resourceClaims/resourceClaimTemplateName}
  - kind: PriorityClass
    fieldSpecs:
      - {kind: DisaggregatedSet, path: spec/roles/spec/leaderWorkerTemplate/leaderTemplate/spec/priorityClassName}
      - {kind: DisaggregatedSet, path: spec/roles/spec/leaderWorkerTemplate/workerTemplate/spec/priorityClassName}
  - kind: StorageClass
    fieldSpecs:
      - {kind: DisaggregatedSet, path: spec/roles/spec/leaderWorkerTemplate/volumeClaimTemplates/spec/storageClassName}
