"""The tokens and certificates of one user, kept fresh for as long as a rollout lasts."""
