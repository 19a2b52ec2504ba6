# Written by `make generate`; edit the code instead.
# Values for the argo-cd chart. Replace both uses of kubectl-lws:replace-me with your image.
configs:
  cm:
    resource.customizations.actions.batch_Job: |
      definitions:
      - action.lua: |
          local request = "retry"
          -- The driver takes the request for the whole set, and removes the annotation.
          obj.metadata.annotations = obj.metadata.annotations or {}
          obj.metadata.annotations["kubectl-lws/request"] = request
          return obj
        name: retry
      discovery.lua: |
        -- After a side-by-side rollback none of the LWS in git exists, and Argo CD's CLI can reach no other.
        local annotations = obj.metadata.annotations or {}
        if not annotations["kubectl-lws/watched"] then
          return {}
        end
        return { retry = { disabled = annotations["kubectl-lws/health"] ~= "Degraded" } }
      mergeBuiltinActions: true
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
      - action.lua: |
          local request = "abort"
          -- The driver takes the request for the whole set, and removes the annotation.
          obj.metadata.annotations = obj.metadata.annotations or {}
          obj.metadata.annotations["kubectl-lws/request"] = request
          return obj
        name: abort
      - action.lua: |
          local request = "retry"
          -- The driver takes the request for the whole set, and removes the annotation.
          obj.metadata.annotations = obj.metadata.annotations or {}
          obj.metadata.annotations["kubectl-lws/request"] = request
          return obj
        name: retry
      discovery.lua: |
        local annotations = obj.metadata.annotations or {}
        local phase = annotations["kubectl-lws/phase"]
        -- Under the hook no driver runs once the sync has ended, and a request would wait for the next one.
        local background = annotations["kubectl-lws/driver"] == "background"
        local rolling = phase == "Progressing" or phase == "Paused"
        return {
          pause = { disabled = phase ~= "Progressing" },
          resume = { disabled = phase ~= "Paused" },
          promote = { disabled = phase ~= "Paused" },
          abort = { disabled = not (rolling or (background and (phase == "Pinned" or phase == "Failed"))) },
          retry = { disabled = phase ~= "Failed" },
        }
    resource.customizations.health.batch_Job: |
      -- Argo CD has one check for all Jobs. Any but the driver's gets the same answer as from the built-in check.
      local os = require("os")
      local annotations = obj.metadata.annotations or {}
      local conditions = (obj.status or {}).conditions or {}

      if not annotations["kubectl-lws/driver"] then
        local status, message, failure = "Progressing", "", nil
        for _, condition in ipairs(conditions) do
          if condition.type == "Failed" then
            failure = condition.message or ""
          elseif condition.type == "Complete" or condition.type == "Suspended" then
            local suspended = status == "Suspended" or (condition.type == "Suspended" and condition.status == "True")
            status, message = suspended and "Suspended" or "Healthy", condition.message or ""
          end
        end
        return { status = failure and "Degraded" or status, message = failure or message }
      end

      local holds = {}
      for _, condition in ipairs(conditions) do
        if condition.status == "True" then
          holds[condition.type] = condition
        end
      end
      local health, message = annotations["kubectl-lws/health"], annotations["kubectl-lws/message"] or ""

      if annotations["kubectl-lws/watched"] then
        return { status = health, message = message }
      end
      local failed = holds.Failed or holds.FailureTarget
      if failed and failed.reason == "DeadlineExceeded" then
        return { status = "Degraded", message = "the driver's pod did not run in time; see the Job's events and job-patch" }
      end
      if failed then
        return { status = "Degraded", message = failed.message or "" }
      end
      if holds.Complete then
        return { status = "Healthy", message = message }
      end
      if annotations["kubectl-lws/driver"] == "watcher" then
        local runs = ((obj.status or {}).ready or 0) > 0
        return { status = runs and "Healthy" or "Progressing", message = "keeps the app's health current, and serves actions" }
      end

      local since, cause = nil, nil
      if holds.Suspended then
        since, cause = holds.Suspended.lastTransitionTime, "the Job is suspended, as by Kueue"
      elseif not health then
        since, cause = obj.metadata.creationTimestamp, "the driver's pod has not started"
      else
        return { status = health, message = message }
      end
      -- Times in this form sort as text. The limit is START_SECONDS in render/job.py.
      -- Argo CD's os.date ignores "!" when it is given a time, so start from the UTC wall clock.
      if since and since < os.date("%Y-%m-%dT%H:%M:%SZ", os.time(os.date("!*t")) - 900) then
        return { status = "Degraded", message = cause .. " after 15 minutes; see the Job's events and job-patch" }
      end
      return { status = "Progressing", message = cause }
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
      -- Under the hook, Suspended would stall the sync's later waves.
      if phase == "Paused" and annotations["kubectl-lws/driver"] == "background" then
        return { status = "Suspended", message = message }
      end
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
