# Six groups of 8 GPUs, which fill a cluster of six nodes. `make demo` rolls it out.
apiVersion: disaggregatedset.x-k8s.io/v1
kind: DisaggregatedSet
metadata:
  name: llm
  annotations:
    kubectl-lws/max-unavailable: "1"
    kubectl-lws/failure-limit: "1"
    kubectl-lws/on-failure: rollback
spec:
  roles:
    - name: prefill
      spec:
        replicas: 4
        leaderWorkerTemplate: &group
          workerTemplate:
            spec:
              containers:
                - name: server
                  image: model:v1
                  resources:
                    limits:
                      nvidia.com/gpu: 8
    - name: decode
      spec:
        replicas: 2
        leaderWorkerTemplate: *group
