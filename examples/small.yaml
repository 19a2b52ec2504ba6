# Two roles of one pod a group. nginx needs no GPU, so this runs on any cluster with LWS.
apiVersion: disaggregatedset.x-k8s.io/v1
kind: DisaggregatedSet
metadata:
  name: small
  annotations:
    kubectl-lws/max-surge: "1"
spec:
  roles:
    - name: prefill
      spec:
        replicas: 4
        leaderWorkerTemplate:
          workerTemplate:
            spec:
              containers:
                - name: server
                  image: nginx:1.28
    - name: decode
      spec:
        replicas: 2
        leaderWorkerTemplate:
          workerTemplate:
            spec:
              containers:
                - name: server
                  image: nginx:1.28
