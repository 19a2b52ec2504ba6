apiVersion: disaggregatedset.x-k8s.io/v1
kind: DisaggregatedSet
metadata:
  name: plain
  annotations: {kubectl-lws/lockstep: "prefill,decode", kubectl-lws/gang: kubernetes}
spec:
  roles:
  - name: prefill
    spec:
      replicas: 1
      networkConfig: {subdomainPolicy: UniquePerReplica}
      leaderWorkerTemplate:
        size: 4
        restartPolicy: Default
        subGroupPolicy: {subGroupSize: 2, subGroupPolicyType: LeaderWorker}
        volumeClaimTemplates:
        - metadata: {name: cache}
          spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 2048Gi}}}
        workerTemplate:
          metadata:
            labels: {app: overwritten, empty: ""}
            annotations: {note: "caf\u00e9 \U0001F600"}
          spec:
            hostNetwork: false
            priorityClassName: serving
            containers:
            - name: server
              image: nginx:1.28
              args: [--host=0.0.0.0:80, $(POD_IP)]
              ports: [{containerPort: 80, protocol: TCP}]
              securityContext: {privileged: false}
              resources: {limits: {cpu: 0.5, memory: 1.5Gi, nvidia.com/gpu: 8}, requests: null}
            volumes:
            - {name: shm, emptyDir: {sizeLimit: 1024Mi}}
            - {name: keys, secret: {secretName: keys, defaultMode: 0440}}
  - name: decode
    spec: &one
      leaderWorkerTemplate: {workerTemplate: {spec: {containers: [{name: server, image: "nginx:1.28"}]}}}
  - name: router
    spec: *one
