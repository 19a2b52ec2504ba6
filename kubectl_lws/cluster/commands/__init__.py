"""What each command does in a cluster, from end to end. `cli/` adds the flags and the printing."""
