# Two plain LeaderWorkerSets, to try `kubectl lws import -f` on.

# Reads the prompt.
apiVersion: leaderworkerset.x-k8s.io/v1
kind: LeaderWorkerSet
metadata:
  name: prefill
spec:
  replicas: 4
  leaderWorkerTemplate:
    workerTemplate:
      metadata:
        labels: {app: prefill}
      spec:
        containers:
        - name: server
          image: nginx:1.28 # in place of a model server
---
# Writes the answer.
apiVersion: leaderworkerset.x-k8s.io/v1
kind: LeaderWorkerSet
metadata:
  name: decode
spec:
  replicas: 2
  leaderWorkerTemplate:
    workerTemplate:
      metadata:
        labels: {app: decode}
      spec:
        containers:
        - name: server
          image: nginx:1.28
---
apiVersion: v1
kind: Service
metadata:
  name: llm
spec:
  selector: {app: decode}
  ports:
  - port: 80
