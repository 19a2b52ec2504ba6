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
