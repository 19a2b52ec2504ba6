"""Where text comes from and goes to: files, kustomize, Helm and git."""
