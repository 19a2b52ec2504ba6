"""The Argo CD config management plugin: an Application's parameters and source in, manifests out."""
