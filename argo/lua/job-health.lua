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
