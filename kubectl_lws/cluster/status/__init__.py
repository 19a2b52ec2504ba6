"""Summarises a snapshot as counts, conditions and text. Nothing here reads or writes the cluster."""
