"""Pure transforms from a validated set to the objects that the cluster should end with."""
