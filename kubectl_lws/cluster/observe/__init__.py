"""Reads pods, LWS and the record into one snapshot of a set. Nothing here writes."""
