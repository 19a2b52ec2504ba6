"""What kubectl-lws stores about a set: the record with its history, and the Lease."""
