"""Text in and text out: files, kustomize, Helm and git; YAML and JSON."""
