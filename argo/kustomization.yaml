# Adds the plugin to a stock Argo CD. Set the image `kubectl-lws` in the kustomization that uses this.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
configMapGenerator:
  - name: kubectl-lws-plugin
    files:
      - plugin.yaml
patches:
  - path: sidecar.yaml
  - path: argocd-cm.yaml
configurations:
  - image-fields.yaml
