"""The rollout of one set. Each pass takes a snapshot, and then does three things:

1. `decide` works out the actions and the outcome. It is a pure function.
2. `execute` carries the actions out.
3. `publish` tells the cluster and the user what the rollout is waiting for.
"""
