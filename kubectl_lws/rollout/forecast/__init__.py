"""A rollout simulated, for `plan` and `diff`."""
