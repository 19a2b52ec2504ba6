# Read by argocd-cmp-server in the sidecar. It has no version, so Applications name it as kubectl-lws.
apiVersion: argoproj.io/v1alpha1
kind: ConfigManagementPlugin
metadata:
  name: kubectl-lws
spec:
  discover:
    find:
      command: [kubectl-lws, argocd, discover]
  generate:
    command: [kubectl-lws, argocd, generate]
  parameters:
    dynamic:
      command: [kubectl-lws, argocd, parameters]
