"""Writes the set for a fleet that already runs. It does no I/O."""
