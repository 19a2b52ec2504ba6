"""Advice: findings about input that is valid but will hurt. `render` never looks for any."""
