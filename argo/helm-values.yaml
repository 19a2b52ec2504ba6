# Written by `make generate`; edit the code instead.
# Values for the argo-cd chart. Replace both uses of kubectl-lws:replace-me with your image.
configs:
  cm:
    resource.customizations.actions.leaderworkerset.x-k8s.io_LeaderWorkerSet: |
      definitions:
      - action.lua: |
          local request = "pause"
          -- The driver takes the request for the whole set, and removes the annotation.
          obj.metadata.annotations = obj.metadata.annotations or {}
          obj.metadata.annotations["kubectl-lws/request"] = request
          return obj
        name: pause
      - action.lua: |
          local request = "resume"
          -- The driver takes the request for the whole set, and removes the annotation.
          obj.metadata.annotations = obj.metadata.annotations or {}
          obj.metadata.annotations["kubectl-lws/request"] = request
          return obj
        name: resume
      - action.lua: |
          local request = "promote"
          -- The driver takes the request for the whole set, and removes the annotation.
          obj.metadata.annotations = obj.metadata.annotations or {}
          obj.metadata.annotations["kubectl-lws/request"] = request
          return obj
        name: promote
      discovery.lua: |
        local phase = (obj.metadata.annotations or {})["kubectl-lws/phase"]
        return {
          pause = { disabled = phase ~= "Progressing" },
          resume = { disabled = phase ~= "Paused" },
          promote = { disabled = phase ~= "Paused" },
        }
    resource.customizations.health.leaderworkerset.x-k8s.io_LeaderWorkerSet: |
      -- Argo CD runs this for every LeaderWorkerSet, with neither the string nor the math library.
      local annotations = obj.metadata.annotations or {}
      local status = obj.status or {}
      local phase = annotations["kubectl-lws/phase"]
      local message = annotations["kubectl-lws/message"] or ""

      if phase == "Failed" then
        return { status = "Degraded", message = message }
      end
      if status.observedGeneration ~= obj.metadata.generation then
        return { status = "Progressing", message = "waiting for the LWS controller to observe the change" }
      end
      -- Never Suspended: that would stall the sync's later waves.
      if phase == "Progressing" or phase == "Paused" then
        return { status = "Progressing", message = message }
      end

      local replicas = obj.spec.replicas or 1
      local rolling = (obj.spec.rolloutStrategy or {}).rollingUpdateConfiguration or {}
      local ready, updated = status.readyReplicas or 0, status.updatedReplicas or 0
      local counts = ready .. " of " .. replicas .. " groups Ready, " .. updated .. " updated"
      if ready ~= replicas or (status.replicas or 0) ~= replicas or updated < replicas - (rolling.partition or 0) then
        return { status = "Progressing", message = counts }
      end
      if phase == "Pinned" then
        return { status = "Healthy", message = message }
      end
      return { status = "Healthy", message = counts }
  cmp:
    create: true
    plugins:
      kubectl-lws:
        discover:
          find:
            command:
            - kubectl-lws
            - argocd
            - discover
        generate:
          command:
          - kubectl-lws
          - argocd
          - generate
        parameters:
          dynamic:
            command:
            - kubectl-lws
            - argocd
            - parameters
repoServer:
  extraContainers:
  - command:
    - /var/run/argocd/argocd-cmp-server
    env:
    - name: KUBECTL_LWS_IMAGE
      value: kubectl-lws:replace-me
    image: kubectl-lws:replace-me
    name: kubectl-lws
    resources:
      requests:
        cpu: 50m
        memory: 128Mi
    securityContext:
      allowPrivilegeEscalation: false
      capabilities:
        drop:
        - ALL
      readOnlyRootFilesystem: true
      runAsNonRoot: true
      runAsUser: 999
      seccompProfile:
        type: RuntimeDefault
    volumeMounts:
    - mountPath: /var/run/argocd
      name: var-files
    - mountPath: /home/argocd/cmp-server/plugins
      name: plugins
    - mountPath: /home/argocd/cmp-server/config/plugin.yaml
      name: kubectl-lws-plugin
      subPath: plugin.yaml
    - mountPath: /tmp
      name: kubectl-lws-tmp
  volumes:
  - configMap:
      items:
      - key: kubectl-lws.yaml
        path: plugin.yaml
      name: argocd-cmp-cm
    name: kubectl-lws-plugin
  - emptyDir: {}
    name: kubectl-lws-tmp
