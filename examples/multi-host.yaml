# A model that spans two nodes of 8 GPUs: 8 prefill and 4 decode groups, each scheduled as one Volcano
# gang. The pin keeps 75% of each role on the old revision; remove it to finish a rollout.
#
# llm-d's router needs this among its plugins, and the flag --allow-experimental-plugins. See docs/requests.md.
#   - type: disaggregatedset-rollout-screener
#     parameters:
#       scope:
#         labelSelector: disaggregatedset.x-k8s.io/name=llm,leaderworkerset.sigs.k8s.io/worker-index=0
#       revisionGating: {mode: max-role, requiredRoles: [prefill, decode]}
apiVersion: disaggregatedset.x-k8s.io/v1
kind: DisaggregatedSet
metadata:
  name: llm
  namespace: serving
  annotations:
    kubectl-lws/gang: volcano
    kubectl-lws/partition: 75%
    kubectl-lws/max-surge: "1"
    kubectl-lws/max-unavailable: "1"
    kubectl-lws/pre-pull: "true"
    kubectl-lws/progress-deadline: 90m
spec:
  placementPolicy:
    type: ExclusiveSlice
    topology: topology.kubernetes.io/zone
  roles:
    - name: prefill
      metadata:
        annotations:
          scheduling.volcano.sh/queue-name: default
      spec:
        replicas: 8
        leaderWorkerTemplate:
          size: 2
          restartPolicy: RecreateGroupOnPodRestart
          workerTemplate:
            metadata:
              labels:
                llm-d.ai/role: prefill
            spec:
              terminationGracePeriodSeconds: 150
              tolerations:
                - key: nvidia.com/gpu
                  operator: Exists
                  effect: NoSchedule
              containers:
                - name: vllm
                  image: vllm/vllm-openai:v0.28.0
                  command: [bash, -c]
                  args:
                    - |
                      [ "$LWS_WORKER_INDEX" = 0 ] || headless=--headless
                      exec vllm serve "$MODEL" $headless --shutdown-timeout 90 \
                        --tensor-parallel-size 8 --pipeline-parallel-size "$LWS_GROUP_SIZE" \
                        --nnodes "$LWS_GROUP_SIZE" --node-rank "$LWS_WORKER_INDEX" \
                        --master-addr "$LWS_LEADER_ADDRESS" \
                        --kv-transfer-config '{"kv_connector": "NixlConnector", "kv_role": "kv_producer"}'
                  env:
                    - name: MODEL
                      value: meta-llama/Llama-3.1-405B-Instruct
                    - name: HF_TOKEN
                      valueFrom:
                        secretKeyRef:
                          name: model-hub
                          key: token
                    - name: VLLM_NIXL_SIDE_CHANNEL_HOST
                      valueFrom:
                        fieldRef:
                          fieldPath: status.podIP
                  ports:
                    - name: http
                      containerPort: 8000
                  lifecycle:
                    preStop:
                      sleep:
                        seconds: 20
                  readinessProbe:
                    exec:
                      command:
                        - bash
                        - -c
                        - '[ "$LWS_WORKER_INDEX" != 0 ] || curl -sf localhost:8000/health'
                    periodSeconds: 10
                  resources:
                    requests:
                      cpu: 32
                      memory: 512Gi
                    limits:
                      memory: 512Gi
                      nvidia.com/gpu: 8
                  volumeMounts:
                    - name: shm
                      mountPath: /dev/shm
              volumes:
                - name: shm
                  emptyDir:
                    medium: Memory
                    sizeLimit: 16Gi
    - name: decode
      metadata:
        annotations:
          scheduling.volcano.sh/queue-name: default
      spec:
        replicas: 4
        leaderWorkerTemplate:
          size: 2
          restartPolicy: RecreateGroupOnPodRestart
          workerTemplate:
            metadata:
              labels:
                llm-d.ai/role: decode
            spec:
              terminationGracePeriodSeconds: 150
              tolerations:
                - key: nvidia.com/gpu
                  operator: Exists
                  effect: NoSchedule
              containers:
                - name: vllm
                  image: vllm/vllm-openai:v0.28.0
                  command: [bash, -c]
                  args:
                    - |
                      [ "$LWS_WORKER_INDEX" = 0 ] || headless=--headless
                      exec vllm serve "$MODEL" $headless --shutdown-timeout 90 \
                        --tensor-parallel-size 8 --pipeline-parallel-size "$LWS_GROUP_SIZE" \
                        --nnodes "$LWS_GROUP_SIZE" --node-rank "$LWS_WORKER_INDEX" \
                        --master-addr "$LWS_LEADER_ADDRESS" \
                        --kv-transfer-config '{"kv_connector": "NixlConnector", "kv_role": "kv_consumer"}'
                  env:
                    - name: MODEL
                      value: meta-llama/Llama-3.1-405B-Instruct
                    - name: HF_TOKEN
                      valueFrom:
                        secretKeyRef:
                          name: model-hub
                          key: token
                    - name: VLLM_NIXL_SIDE_CHANNEL_HOST
                      valueFrom:
                        fieldRef:
                          fieldPath: status.podIP
                  ports:
                    - name: http
                      containerPort: 8000
                  lifecycle:
                    preStop:
                      sleep:
                        seconds: 20
                  readinessProbe:
                    exec:
                      command:
                        - bash
                        - -c
                        - '[ "$LWS_WORKER_INDEX" != 0 ] || curl -sf localhost:8000/health'
                    periodSeconds: 10
                  resources:
                    requests:
                      cpu: 32
                      memory: 512Gi
                    limits:
                      memory: 512Gi
                      nvidia.com/gpu: 8
                  volumeMounts:
                    - name: shm
                      mountPath: /dev/shm
              volumes:
                - name: shm
                  emptyDir:
                    medium: Memory
                    sizeLimit: 16Gi
