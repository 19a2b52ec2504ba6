# A set that judges each release on a quarter of its groups, and goes back by itself. See docs/safe-release.md.
apiVersion: disaggregatedset.x-k8s.io/v1
kind: DisaggregatedSet
metadata:
  name: llm
  annotations:
    kubectl-lws/max-surge: "1"
    kubectl-lws/pre-pull: "true"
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
          # The mean of each role, as a multiple of the stable revision's.
          query: |
            (
              sum by (role) (rate(vllm:time_to_first_token_seconds_sum{namespace="$(NAMESPACE)", revision="$(REVISION)"}[5m]))
              / sum by (role) (rate(vllm:time_to_first_token_seconds_count{namespace="$(NAMESPACE)", revision="$(REVISION)"}[5m]))
            ) / (
              sum by (role) (rate(vllm:time_to_first_token_seconds_sum{namespace="$(NAMESPACE)", revision="$(STABLE_REVISION)"}[5m]))
              / sum by (role) (rate(vllm:time_to_first_token_seconds_count{namespace="$(NAMESPACE)", revision="$(STABLE_REVISION)"}[5m]))
            )
          max: 1.2
spec:
  roles:
    - name: prefill
      spec:
        replicas: 4
        leaderWorkerTemplate:
          workerTemplate:
            metadata:
              labels: {llm-d.ai/model: qwen, llm-d.ai/role: prefill}
            spec: &pod
              # Longer than the sleep and the shutdown timeout together.
              terminationGracePeriodSeconds: 150
              containers:
                - name: server
                  image: vllm/vllm-openai:v0.28.0
                  args: [--model, Qwen/Qwen3-0.6B, --shutdown-timeout=90]
                  lifecycle:
                    preStop:
                      sleep: {seconds: 20}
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
          workerTemplate:
            metadata:
              labels: {llm-d.ai/model: qwen, llm-d.ai/role: decode}
            spec: *pod
---
# It uses the templates' own labels, since imported pods get the set's labels only in their first rollout.
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: llm
spec:
  selector:
    matchLabels:
      llm-d.ai/model: qwen
  podMetricsEndpoints:
    - port: http
      relabelings:
        - sourceLabels: [__meta_kubernetes_pod_label_disaggregatedset_x_k8s_io_revision]
          targetLabel: revision
        - sourceLabels: [__meta_kubernetes_pod_label_llm_d_ai_role]
          targetLabel: role
---
# For llm-d's router, which must run with --allow-experimental-plugins. The screener keeps each request
# within one revision. See docs/requests.md.
apiVersion: v1
kind: ConfigMap
metadata:
  name: llm-router
data:
  config.yaml: |
    apiVersion: llm-d.ai/v1alpha1
    kind: EndpointPickerConfig
    plugins:
      - type: disaggregatedset-rollout-screener
        parameters:
          scope:
            labelSelector: disaggregatedset.x-k8s.io/name=llm,leaderworkerset.sigs.k8s.io/worker-index=0
          revisionGating: {mode: max-role, requiredRoles: [prefill, decode]}
      - type: always-disagg-pd-decider
      - type: disagg-profile-handler
        parameters:
          deciders: {prefill: always-disagg-pd-decider}
      - type: prefill-filter
      - type: decode-filter
      - type: queue-scorer
    schedulingProfiles:
      - name: prefill
        plugins: [{pluginRef: prefill-filter}, {pluginRef: queue-scorer}]
      - name: decode
        plugins: [{pluginRef: decode-filter}, {pluginRef: queue-scorer}]
