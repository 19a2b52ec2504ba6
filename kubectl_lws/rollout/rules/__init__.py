"""What a step must keep, one rule or a few in each module."""
