apiVersion: scheduling.k8s.io/v1beta1
kind: Workload
metadata:
  labels:
    app.kubernetes.io/managed-by: kubectl-lws
    disaggregatedset.x-k8s.io/name: plain
    disaggregatedset.x-k8s.io/role: prefill
    disaggregatedset.x-k8s.io/slice: "0"
  name: plain-0-prefill-83ed7
spec:
  podGroupTemplates:
  - name: group
    priorityClassName: serving
    schedulingPolicy:
      gang:
        minCount: 4
---
apiVersion: scheduling.k8s.io/v1beta1
kind: PodGroup
metadata:
  labels:
    app.kubernetes.io/managed-by: kubectl-lws
    disaggregatedset.x-k8s.io/name: plain
    disaggregatedset.x-k8s.io/role: prefill
    disaggregatedset.x-k8s.io/slice: "0"
  name: plain-0-prefill-0-83ed7
spec:
  priorityClassName: serving
  schedulingPolicy:
    gang:
      minCount: 4
  workloadRef:
    templateName: group
    workloadName: plain-0-prefill-83ed7
---
apiVersion: scheduling.k8s.io/v1beta1
kind: PodGroup
metadata:
  labels:
    app.kubernetes.io/managed-by: kubectl-lws
    disaggregatedset.x-k8s.io/name: plain
    disaggregatedset.x-k8s.io/role: prefill
    disaggregatedset.x-k8s.io/slice: "0"
  name: plain-0-prefill-1-83ed7
spec:
  priorityClassName: serving
  schedulingPolicy:
    gang:
      minCount: 4
  workloadRef:
    templateName: group
    workloadName: plain-0-prefill-83ed7
---
apiVersion: leaderworkerset.x-k8s.io/v1
kind: LeaderWorkerSet
metadata:
  labels:
    app: plain-0-prefill
    app.kubernetes.io/managed-by: kubectl-lws
    disaggregatedset.x-k8s.io/name: plain
    disaggregatedset.x-k8s.io/revision: "2a66a335"
    disaggregatedset.x-k8s.io/role: prefill
    disaggregatedset.x-k8s.io/slice: "0"
  name: plain-0-prefill
spec:
  leaderWorkerTemplate:
    restartPolicy: None
    size: 4
    subGroupPolicy:
      subGroupPolicyType: LeaderWorker
      subGroupSize: 2
    volumeClaimTemplates:
    - metadata:
        name: cache
      spec:
        accessModes:
        - ReadWriteOnce
        resources:
          requests:
            storage: 2Ti
    workerTemplate:
      metadata:
        annotations:
          note: café 😀
        labels:
          app: plain-0-prefill
          disaggregatedset.x-k8s.io/name: plain
          disaggregatedset.x-k8s.io/revision: "2a66a335"
          disaggregatedset.x-k8s.io/role: prefill
          disaggregatedset.x-k8s.io/slice: "0"
          empty: ""
          kubectl-lws/gang: kubernetes
          kubectl-lws/gang-key: "83ed7"
      spec:
        containers:
        - args:
          - --host=0.0.0.0:80
          - $(POD_IP)
          image: nginx:1.28
          name: server
          ports:
          - containerPort: 80
            protocol: TCP
          resources:
            limits:
              cpu: 500m
              memory: 1536Mi
              nvidia.com/gpu: "8"
          securityContext:
            privileged: false
        priorityClassName: serving
        volumes:
        - emptyDir:
            sizeLimit: 1Gi
          name: shm
        - name: keys
          secret:
            defaultMode: 288
            secretName: keys
  networkConfig:
    subdomainPolicy: UniquePerReplica
  replicas: 1
  rolloutStrategy:
    rollingUpdateConfiguration:
      maxSurge: 1
      maxUnavailable: 0
      partition: 0
    type: RollingUpdate
---
apiVersion: scheduling.k8s.io/v1beta1
kind: Workload
metadata:
  labels:
    app.kubernetes.io/managed-by: kubectl-lws
    disaggregatedset.x-k8s.io/name: plain
    disaggregatedset.x-k8s.io/role: decode
    disaggregatedset.x-k8s.io/slice: "0"
  name: plain-0-decode-6527b
spec:
  podGroupTemplates:
  - name: group
    schedulingPolicy:
      gang:
        minCount: 1
---
apiVersion: scheduling.k8s.io/v1beta1
kind: PodGroup
metadata:
  labels:
    app.kubernetes.io/managed-by: kubectl-lws
    disaggregatedset.x-k8s.io/name: plain
    disaggregatedset.x-k8s.io/role: decode
    disaggregatedset.x-k8s.io/slice: "0"
  name: plain-0-decode-0-6527b
spec:
  schedulingPolicy:
    gang:
      minCount: 1
  workloadRef:
    templateName: group
    workloadName: plain-0-decode-6527b
---
apiVersion: scheduling.k8s.io/v1beta1
kind: PodGroup
metadata:
  labels:
    app.kubernetes.io/managed-by: kubectl-lws
    disaggregatedset.x-k8s.io/name: plain
    disaggregatedset.x-k8s.io/role: decode
    disaggregatedset.x-k8s.io/slice: "0"
  name: plain-0-decode-1-6527b
spec:
  schedulingPolicy:
    gang:
      minCount: 1
  workloadRef:
    templateName: group
    workloadName: plain-0-decode-6527b
---
apiVersion: leaderworkerset.x-k8s.io/v1
kind: LeaderWorkerSet
metadata:
  labels:
    app: plain-0-decode
    app.kubernetes.io/managed-by: kubectl-lws
    disaggregatedset.x-k8s.io/name: plain
    disaggregatedset.x-k8s.io/revision: "2a66a335"
    disaggregatedset.x-k8s.io/role: decode
    disaggregatedset.x-k8s.io/slice: "0"
  name: plain-0-decode
spec:
  leaderWorkerTemplate:
    workerTemplate:
      metadata:
        labels:
          app: plain-0-decode
          disaggregatedset.x-k8s.io/name: plain
          disaggregatedset.x-k8s.io/revision: "2a66a335"
          disaggregatedset.x-k8s.io/role: decode
          disaggregatedset.x-k8s.io/slice: "0"
          kubectl-lws/gang: kubernetes
          kubectl-lws/gang-key: "6527b"
      spec:
        containers:
        - image: nginx:1.28
          name: server
  replicas: 1
  rolloutStrategy:
    rollingUpdateConfiguration:
      maxSurge: 1
      maxUnavailable: 0
      partition: 0
    type: RollingUpdate
---
apiVersion: scheduling.k8s.io/v1beta1
kind: Workload
metadata:
  labels:
    app.kubernetes.io/managed-by: kubectl-lws
    disaggregatedset.x-k8s.io/name: plain
    disaggregatedset.x-k8s.io/role: router
    disaggregatedset.x-k8s.io/slice: "0"
  name: plain-0-router-6527b
spec:
  podGroupTemplates:
  - name: group
    schedulingPolicy:
      gang:
        minCount: 1
---
apiVersion: scheduling.k8s.io/v1beta1
kind: PodGroup
metadata:
  labels:
    app.kubernetes.io/managed-by: kubectl-lws
    disaggregatedset.x-k8s.io/name: plain
    disaggregatedset.x-k8s.io/role: router
    disaggregatedset.x-k8s.io/slice: "0"
  name: plain-0-router-0-6527b
spec:
  schedulingPolicy:
    gang:
      minCount: 1
  workloadRef:
    templateName: group
    workloadName: plain-0-router-6527b
---
apiVersion: scheduling.k8s.io/v1beta1
kind: PodGroup
metadata:
  labels:
    app.kubernetes.io/managed-by: kubectl-lws
    disaggregatedset.x-k8s.io/name: plain
    disaggregatedset.x-k8s.io/role: router
    disaggregatedset.x-k8s.io/slice: "0"
  name: plain-0-router-1-6527b
spec:
  schedulingPolicy:
    gang:
      minCount: 1
  workloadRef:
    templateName: group
    workloadName: plain-0-router-6527b
---
apiVersion: leaderworkerset.x-k8s.io/v1
kind: LeaderWorkerSet
metadata:
  labels:
    app: plain-0-router
    app.kubernetes.io/managed-by: kubectl-lws
    disaggregatedset.x-k8s.io/name: plain
    disaggregatedset.x-k8s.io/revision: "5eb7acb8"
    disaggregatedset.x-k8s.io/role: router
    disaggregatedset.x-k8s.io/slice: "0"
  name: plain-0-router
spec:
  leaderWorkerTemplate:
    workerTemplate:
      metadata:
        labels:
          app: plain-0-router
          disaggregatedset.x-k8s.io/name: plain
          disaggregatedset.x-k8s.io/revision: "5eb7acb8"
          disaggregatedset.x-k8s.io/role: router
          disaggregatedset.x-k8s.io/slice: "0"
          kubectl-lws/gang: kubernetes
          kubectl-lws/gang-key: "6527b"
      spec:
        containers:
        - image: nginx:1.28
          name: server
  replicas: 1
  rolloutStrategy:
    rollingUpdateConfiguration:
      maxSurge: 1
      maxUnavailable: 0
      partition: 0
    type: RollingUpdate
