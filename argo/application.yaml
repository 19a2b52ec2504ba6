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
  destination:
    name: in-cluster
    namespace: serving
  syncPolicy:
    automated:
      prune: true
      # Self-heal skips hooks, so install the guard first: kubectl lws install guard
      selfHeal: true
    syncOptions:
      - CreateNamespace=true
    retry:
      limit: 2
      # A retry takes the newest commit, so a revert need not wait for the broken one's retries.
      refresh: true
      backoff:
        duration: 10s
