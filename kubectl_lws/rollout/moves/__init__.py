"""The steps that are possible from one state."""
