"""Everything that talks to a cluster: observing, driving and reporting. Only this imports `kubernetes`."""
