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
