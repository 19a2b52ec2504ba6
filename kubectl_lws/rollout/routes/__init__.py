"""Whole ways to the end of one cohort's batch."""
