"""From flags, the environment and kubeconfig files to one cluster and one user, as kubectl chooses them."""
