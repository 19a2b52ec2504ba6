"""Everything that talks to a cluster. Each folder uses only those before it in this list: kube, state,
observe, status, write, gates, driver, commands."""
