# Takes each commit through the staging clusters, and then through production, one cluster at a time.
# The ApplicationSet controller needs progressive syncs: applicationsetcontroller.enable.progressive.syncs.
# RollingSync keeps the order only if staging sees a commit first. "Several clusters" in docs/argocd.md says how.
apiVersion: argoproj.io/v1alpha1
kind: ApplicationSet
metadata:
  name: llm
  namespace: argocd
spec:
  goTemplate: true
  goTemplateOptions: [missingkey=error]
  generators:
    - list:
        elements:
          # Each cluster by its name in Argo CD.
          - {name: staging, stage: staging, cluster: staging, namespace: serving}
          - {name: production, stage: production, cluster: production, namespace: serving}
  strategy:
    type: RollingSync
    rollingSync:
      steps:
        # A step ends when its apps are Healthy. A failed check makes an app Degraded, so no later step starts.
        - matchExpressions:
            - {key: stage, operator: In, values: [staging]}
        - matchExpressions:
            - {key: stage, operator: In, values: [production]}
          maxUpdate: 1
  template:
    metadata:
      name: "llm-{{.name}}"
      labels:
        stage: "{{.stage}}"
    spec:
      project: default
      source:
        repoURL: REPLACE_WITH_YOUR_REPOSITORY
        targetRevision: main
        path: llm
        plugin:
          name: kubectl-lws
          env:
            - name: KUBECTL_LWS
              value: "true"
          parameters:
            - name: driver
              string: background
      destination:
        name: "{{.cluster}}"
        namespace: "{{.namespace}}"
      syncPolicy:
        # RollingSync starts each sync itself, and takes only `prune` from here.
        automated:
          prune: true
        syncOptions:
          - CreateNamespace=true
  preservedFields:
    # The pipeline sets this on production while it pushes.
    annotations: [argocd.argoproj.io/skip-reconcile]
  syncPolicy:
    # Removing a cluster from the list, or deleting this object, leaves the fleets running.
    preserveResourcesOnDeletion: true
