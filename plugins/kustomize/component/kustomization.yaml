# Teaches kustomize the DisaggregatedSet. List this directory under `components`, beside the set.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
configurations:
  - references.yaml
openapi:
  path: schema.yaml
