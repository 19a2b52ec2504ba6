"""Talks to the API server. The only importer of `kubernetes`."""
