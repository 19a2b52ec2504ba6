# A set that judges each release on a quarter of its groups, and goes back by itself. See docs/safe-release.md.
apiVersion: disaggregatedset.x-k8s.io/v1
kind: DisaggregatedSet
metadata:
  name: llm
  annotations:
    kubectl-lws/max-surge: "1"
    kubectl-lws/steps: 25%,pause=15m
    kubectl-lws/min-ready: 2m
    kubectl-lws/on-failure: rollback
    kubectl-lws/checks: |
      - name: first-token
        interval: 1m
        count: 5
        failureLimit: 1
        prometheus:
          service: monitoring/prometheus-operated:9090
          # The 95th percentile of each role, as a multiple of the stable revision's.
          query: |
            histogram_quantile(0.95, sum by (role, le) (rate(
              vllm:time_to_first_token_seconds_bucket{namespace="$(NAMESPACE)", revision="$(REVISION)"}[5m])))
            /
            histogram_quantile(0.95, sum by (role, le) (rate(
              vllm:time_to_first_token_seconds_bucket{namespace="$(NAMESPACE)", revision="$(STABLE_REVISION)"}[5m])))
          max: 1.2
spec:
  roles:
    - name: prefill
      spec:
        replicas: 4
        leaderWorkerTemplate:
          workerTemplate: &pod
            spec:
              containers:
                - name: server
                  image: vllm/vllm-openai:v0.28.0
                  args: [--model, Qwen/Qwen3-0.6B]
                  ports:
                    - {name: http, containerPort: 8000}
                  readinessProbe:
                    httpGet: {path: /health, port: http}
                  resources:
                    limits: {nvidia.com/gpu: 1}
    - name: decode
      spec:
        replicas: 4
        leaderWorkerTemplate:
          workerTemplate: *pod
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: llm
spec:
  selector:
    matchLabels:
      disaggregatedset.x-k8s.io/name: llm
  podMetricsEndpoints:
    - port: http
      relabelings:
        - sourceLabels: [__meta_kubernetes_pod_label_disaggregatedset_x_k8s_io_revision]
          targetLabel: revision
        - sourceLabels: [__meta_kubernetes_pod_label_disaggregatedset_x_k8s_io_role]
          targetLabel: role
