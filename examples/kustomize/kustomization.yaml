# The patch also says `kind: DisaggregatedSet`, which is why a kustomize directory is built first.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: serving
resources:
  - set.yaml
patches:
  - path: canary.yaml
