apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  name: llm
  namespace: argocd
spec:
  project: default
  source:
    repoURL: REPLACE_WITH_YOUR_REPOSITORY
    targetRevision: main
    path: llm
    plugin:
      name: kubectl-lws
      env:
        # Opts in. An empty file .kubectl-lws in the app's directory does the same.
        - name: KUBECTL_LWS
          value: "true"
      parameters:
        # The sync ends at once, and a newer commit takes over from a running rollout.
        - name: driver
          string: background
  destination:
    name: in-cluster
    namespace: serving
  syncPolicy:
    automated:
      prune: true
      selfHeal: true
    syncOptions:
      - CreateNamespace=true
    retry:
      limit: 2
      # A retry takes the newest commit, so a revert need not wait for the broken one's retries.
      refresh: true
      backoff:
        duration: 10s
