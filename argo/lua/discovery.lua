local phase = (obj.metadata.annotations or {})["kubectl-lws/phase"]
return {
  pause = { disabled = phase ~= "Progressing" },
  resume = { disabled = phase ~= "Paused" },
  promote = { disabled = phase ~= "Paused" },
}
