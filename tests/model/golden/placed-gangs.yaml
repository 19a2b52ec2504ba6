apiVersion: disaggregatedset.x-k8s.io/v1
kind: DisaggregatedSet
metadata:
  name: placed
  namespace: serving
  annotations: {kubectl-lws/gang: volcano}
spec:
  slices: 2
  placementPolicy: {type: ExclusiveTopology, topology: topology.kubernetes.io/zone}
  roles:
  - name: decode
    spec:
      replicas: 1
      leaderWorkerTemplate:
        size: 2
        leaderTemplate:
          spec:
            affinity:
              podAffinity:
                requiredDuringSchedulingIgnoredDuringExecution:
                - {topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: cache}}}
            containers: [{name: leader, image: "nginx:1.28", resources: {requests: {cpu: 1}}}]
        workerTemplate:
          spec:
            containers: [{name: worker, image: "nginx:1.28", resources: {requests: {cpu: 1500m}}}]
