apiVersion: leaderworkerset.x-k8s.io/v1
kind: LeaderWorkerSet
metadata:
  annotations:
    leaderworkerset.sigs.k8s.io/exclusive-topology: kubernetes.io/hostname
  labels:
    app: side-0-prefill
    app.kubernetes.io/managed-by: kubectl-lws
    disaggregatedset.x-k8s.io/name: side
    disaggregatedset.x-k8s.io/revision: "7be9419b"
    disaggregatedset.x-k8s.io/role: prefill
    disaggregatedset.x-k8s.io/slice: "0"
  name: side-0-7be9419b-prefill
spec:
  groupIdentity: Hash
  leaderWorkerTemplate:
    maxGroupRestarts: 3
    workerTemplate:
      metadata:
        labels:
          app: side-0-prefill
          disaggregatedset.x-k8s.io/name: side
          disaggregatedset.x-k8s.io/revision: "7be9419b"
          disaggregatedset.x-k8s.io/role: prefill
          disaggregatedset.x-k8s.io/slice: "0"
      spec:
        containers:
        - image: nginx:1.28
          name: server
  podTerminationPolicy: Parallel
  replicas: 1
  rolloutStrategy:
    rollingUpdateConfiguration:
      maxSurge: 1
      maxUnavailable: 0
      partition: 0
    type: RollingUpdate
  scheduling: {}
