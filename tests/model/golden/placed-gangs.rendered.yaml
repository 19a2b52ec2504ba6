apiVersion: scheduling.volcano.sh/v1beta1
kind: PodGroup
metadata:
  labels:
    app.kubernetes.io/managed-by: kubectl-lws
    disaggregatedset.x-k8s.io/name: placed
    disaggregatedset.x-k8s.io/role: decode
    disaggregatedset.x-k8s.io/slice: "0"
  name: placed-0-decode-0-e6bf7
  namespace: serving
spec:
  minMember: 2
  minResources:
    cpu: 2500m
---
apiVersion: scheduling.volcano.sh/v1beta1
kind: PodGroup
metadata:
  labels:
    app.kubernetes.io/managed-by: kubectl-lws
    disaggregatedset.x-k8s.io/name: placed
    disaggregatedset.x-k8s.io/role: decode
    disaggregatedset.x-k8s.io/slice: "0"
  name: placed-0-decode-1-e6bf7
  namespace: serving
spec:
  minMember: 2
---
apiVersion: leaderworkerset.x-k8s.io/v1
kind: LeaderWorkerSet
metadata:
  labels:
    app: placed-0-decode
    app.kubernetes.io/managed-by: kubectl-lws
    disaggregatedset.x-k8s.io/name: placed
    disaggregatedset.x-k8s.io/revision: cde5234f
    disaggregatedset.x-k8s.io/role: decode
    disaggregatedset.x-k8s.io/slice: "0"
  name: placed-0-decode
  namespace: serving
spec:
  leaderWorkerTemplate:
    leaderTemplate:
      metadata:
        labels:
          app: placed-0-decode
          disaggregatedset.x-k8s.io/name: placed
          disaggregatedset.x-k8s.io/revision: cde5234f
          disaggregatedset.x-k8s.io/role: decode
          disaggregatedset.x-k8s.io/slice: "0"
          kubectl-lws/gang: volcano
          kubectl-lws/gang-key: e6bf7
      spec:
        affinity:
          podAffinity:
            requiredDuringSchedulingIgnoredDuringExecution:
            - labelSelector:
                matchLabels:
                  app: cache
              topologyKey: kubernetes.io/hostname
            - labelSelector:
                matchExpressions:
                - key: disaggregatedset.x-k8s.io/name
                  operator: In
                  values:
                  - placed
                - key: disaggregatedset.x-k8s.io/slice
                  operator: In
                  values:
                  - "0"
              topologyKey: topology.kubernetes.io/zone
          podAntiAffinity:
            requiredDuringSchedulingIgnoredDuringExecution:
            - labelSelector:
                matchExpressions:
                - key: disaggregatedset.x-k8s.io/name
                  operator: In
                  values:
                  - placed
                - key: disaggregatedset.x-k8s.io/slice
                  operator: Exists
                - key: disaggregatedset.x-k8s.io/slice
                  operator: NotIn
                  values:
                  - "0"
              topologyKey: topology.kubernetes.io/zone
            - labelSelector:
                matchExpressions:
                - key: disaggregatedset.x-k8s.io/name
                  operator: Exists
                - key: disaggregatedset.x-k8s.io/name
                  operator: NotIn
                  values:
                  - placed
                - key: disaggregatedset.x-k8s.io/slice
                  operator: Exists
              topologyKey: topology.kubernetes.io/zone
        containers:
        - image: nginx:1.28
          name: leader
          resources:
            requests:
              cpu: "1"
        schedulerName: volcano
    size: 2
    workerTemplate:
      metadata:
        labels:
          app: placed-0-decode
          disaggregatedset.x-k8s.io/name: placed
          disaggregatedset.x-k8s.io/revision: cde5234f
          disaggregatedset.x-k8s.io/role: decode
          disaggregatedset.x-k8s.io/slice: "0"
          kubectl-lws/gang: volcano
          kubectl-lws/gang-key: e6bf7
      spec:
        affinity:
          podAffinity:
            requiredDuringSchedulingIgnoredDuringExecution:
            - labelSelector:
                matchExpressions:
                - key: disaggregatedset.x-k8s.io/name
                  operator: In
                  values:
                  - placed
                - key: disaggregatedset.x-k8s.io/slice
                  operator: In
                  values:
                  - "0"
              topologyKey: topology.kubernetes.io/zone
          podAntiAffinity:
            requiredDuringSchedulingIgnoredDuringExecution:
            - labelSelector:
                matchExpressions:
                - key: disaggregatedset.x-k8s.io/name
                  operator: In
                  values:
                  - placed
                - key: disaggregatedset.x-k8s.io/slice
                  operator: Exists
                - key: disaggregatedset.x-k8s.io/slice
                  operator: NotIn
                  values:
                  - "0"
              topologyKey: topology.kubernetes.io/zone
            - labelSelector:
                matchExpressions:
                - key: disaggregatedset.x-k8s.io/name
                  operator: Exists
                - key: disaggregatedset.x-k8s.io/name
                  operator: NotIn
                  values:
                  - placed
                - key: disaggregatedset.x-k8s.io/slice
                  operator: Exists
              topologyKey: topology.kubernetes.io/zone
        containers:
        - image: nginx:1.28
          name: worker
          resources:
            requests:
              cpu: 1500m
        schedulerName: volcano
  replicas: 1
  rolloutStrategy:
    rollingUpdateConfiguration:
      maxSurge: 1
      maxUnavailable: 0
      partition: 0
    type: RollingUpdate
---
apiVersion: scheduling.volcano.sh/v1beta1
kind: PodGroup
metadata:
  labels:
    app.kubernetes.io/managed-by: kubectl-lws
    disaggregatedset.x-k8s.io/name: placed
    disaggregatedset.x-k8s.io/role: decode
    disaggregatedset.x-k8s.io/slice: "1"
  name: placed-1-decode-0-e6bf7
  namespace: serving
spec:
  minMember: 2
  minResources:
    cpu: 2500m
---
apiVersion: scheduling.volcano.sh/v1beta1
kind: PodGroup
metadata:
  labels:
    app.kubernetes.io/managed-by: kubectl-lws
    disaggregatedset.x-k8s.io/name: placed
    disaggregatedset.x-k8s.io/role: decode
    disaggregatedset.x-k8s.io/slice: "1"
  name: placed-1-decode-1-e6bf7
  namespace: serving
spec:
  minMember: 2
---
apiVersion: leaderworkerset.x-k8s.io/v1
kind: LeaderWorkerSet
metadata:
  labels:
    app: placed-1-decode
    app.kubernetes.io/managed-by: kubectl-lws
    disaggregatedset.x-k8s.io/name: placed
    disaggregatedset.x-k8s.io/revision: cde5234f
    disaggregatedset.x-k8s.io/role: decode
    disaggregatedset.x-k8s.io/slice: "1"
  name: placed-1-decode
  namespace: serving
spec:
  leaderWorkerTemplate:
    leaderTemplate:
      metadata:
        labels:
          app: placed-1-decode
          disaggregatedset.x-k8s.io/name: placed
          disaggregatedset.x-k8s.io/revision: cde5234f
          disaggregatedset.x-k8s.io/role: decode
          disaggregatedset.x-k8s.io/slice: "1"
          kubectl-lws/gang: volcano
          kubectl-lws/gang-key: e6bf7
      spec:
        affinity:
          podAffinity:
            requiredDuringSchedulingIgnoredDuringExecution:
            - labelSelector:
                matchLabels:
                  app: cache
              topologyKey: kubernetes.io/hostname
            - labelSelector:
                matchExpressions:
                - key: disaggregatedset.x-k8s.io/name
                  operator: In
                  values:
                  - placed
                - key: disaggregatedset.x-k8s.io/slice
                  operator: In
                  values:
                  - "1"
              topologyKey: topology.kubernetes.io/zone
          podAntiAffinity:
            requiredDuringSchedulingIgnoredDuringExecution:
            - labelSelector:
                matchExpressions:
                - key: disaggregatedset.x-k8s.io/name
                  operator: In
                  values:
                  - placed
                - key: disaggregatedset.x-k8s.io/slice
                  operator: NotIn
                  values:
                  - "1"
              topologyKey: topology.kubernetes.io/zone
            - labelSelector:
                matchExpressions:
                - key: disaggregatedset.x-k8s.io/name
                  operator: Exists
                - key: disaggregatedset.x-k8s.io/name
                  operator: NotIn
                  values:
                  - placed
                - key: disaggregatedset.x-k8s.io/slice
                  operator: Exists
              topologyKey: topology.kubernetes.io/zone
        containers:
        - image: nginx:1.28
          name: leader
          resources:
            requests:
              cpu: "1"
        schedulerName: volcano
    size: 2
    workerTemplate:
      metadata:
        labels:
          app: placed-1-decode
          disaggregatedset.x-k8s.io/name: placed
          disaggregatedset.x-k8s.io/revision: cde5234f
          disaggregatedset.x-k8s.io/role: decode
          disaggregatedset.x-k8s.io/slice: "1"
          kubectl-lws/gang: volcano
          kubectl-lws/gang-key: e6bf7
      spec:
        affinity:
          podAffinity:
            requiredDuringSchedulingIgnoredDuringExecution:
            - labelSelector:
                matchExpressions:
                - key: disaggregatedset.x-k8s.io/name
                  operator: In
                  values:
                  - placed
                - key: disaggregatedset.x-k8s.io/slice
                  operator: In
                  values:
                  - "1"
              topologyKey: topology.kubernetes.io/zone
          podAntiAffinity:
            requiredDuringSchedulingIgnoredDuringExecution:
            - labelSelector:
                matchExpressions:
                - key: disaggregatedset.x-k8s.io/name
                  operator: In
                  values:
                  - placed
                - key: disaggregatedset.x-k8s.io/slice
                  operator: NotIn
                  values:
                  - "1"
              topologyKey: topology.kubernetes.io/zone
            - labelSelector:
                matchExpressions:
                - key: disaggregatedset.x-k8s.io/name
                  operator: Exists
                - key: disaggregatedset.x-k8s.io/name
                  operator: NotIn
                  values:
                  - placed
                - key: disaggregatedset.x-k8s.io/slice
                  operator: Exists
              topologyKey: topology.kubernetes.io/zone
        containers:
        - image: nginx:1.28
          name: worker
          resources:
            requests:
              cpu: 1500m
        schedulerName: volcano
  replicas: 1
  rolloutStrategy:
    rollingUpdateConfiguration:
      maxSurge: 1
      maxUnavailable: 0
      partition: 0
    type: RollingUpdate
