apiVersion: v1
kind: ConfigMap
metadata:
  name: kubectl-lws
  annotations:
    config.kubernetes.io/local-config: "true"
    config.kubernetes.io/function: |
      exec:
        path: ./kubectl-lws-krm
data:
  max-surge: "2"
