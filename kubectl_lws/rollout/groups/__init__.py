"""A set's groups as the planner counts them, and the way from LWS to those counts and back."""
