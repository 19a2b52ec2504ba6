apiVersion: disaggregatedset.x-k8s.io/v1
kind: DisaggregatedSet
metadata:
  name: chat
  annotations:
    kubectl-lws/partition: 50%
