"""What a change does to running pods: one report, and several writers."""
