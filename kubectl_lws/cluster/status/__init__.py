"""Sums a snapshot up, as counts, conditions and text. Nothing here reads or writes the cluster."""
