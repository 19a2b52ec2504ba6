"""Finds and renders what a change in a git repository affects."""
