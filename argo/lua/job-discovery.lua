-- After a side-by-side rollback none of the LWS in git exists, and Argo CD's CLI can reach no other.
local annotations = obj.metadata.annotations or {}
if not annotations["kubectl-lws/watched"] then
  return {}
end
return { retry = { disabled = annotations["kubectl-lws/health"] ~= "Degraded" } }
