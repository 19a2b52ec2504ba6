"""Render DisaggregatedSets and roll them out in lockstep. Only `kubectl_lws.api` is public."""
