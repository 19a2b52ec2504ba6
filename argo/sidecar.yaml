# A patch for Argo CD's repo server.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: argocd-repo-server
spec:
  template:
    spec:
      containers:
        - name: kubectl-lws
          image: kubectl-lws:replace-me
          command: [/var/run/argocd/argocd-cmp-server]
          env:
            # The rollout Job runs the same image, so that both compute the same revision.
            - name: KUBECTL_LWS_IMAGE
              value: kubectl-lws:replace-me
          resources:
            requests:
              cpu: 50m
              memory: 128Mi
          securityContext:
            runAsNonRoot: true
            runAsUser: 999
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities:
              drop: [ALL]
            seccompProfile:
              type: RuntimeDefault
          volumeMounts:
            - name: var-files
              mountPath: /var/run/argocd
            - name: plugins
              mountPath: /home/argocd/cmp-server/plugins
            - name: kubectl-lws-plugin
              mountPath: /home/argocd/cmp-server/config/plugin.yaml
              subPath: plugin.yaml
            - name: kubectl-lws-tmp
              mountPath: /tmp
      volumes:
        - name: kubectl-lws-plugin
          configMap:
            name: kubectl-lws-plugin
        - name: kubectl-lws-tmp
          emptyDir: {}
