apiVersion: disaggregatedset.x-k8s.io/v1
kind: DisaggregatedSet
metadata:
  name: side
spec:
  roles:
  - name: prefill
    metadata:
      annotations: {leaderworkerset.sigs.k8s.io/exclusive-topology: kubernetes.io/hostname}
    spec:
      groupIdentity: Hash
      podTerminationPolicy: Parallel
      scheduling: {}
      leaderWorkerTemplate:
        maxGroupRestarts: 3
        workerTemplate: {spec: {containers: [{name: server, image: "nginx:1.28"}]}}
