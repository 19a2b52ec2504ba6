# Adds a trigger for a rollout that waits at a pause, with `driver=background`. Apply it with
#   kubectl apply -n argocd --server-side --field-manager kubectl-lws-notifications -f argo/notifications.yaml
apiVersion: v1
kind: ConfigMap
metadata:
  name: argocd-notifications-cm
data:
  trigger.on-lws-paused: |
    - description: A kubectl-lws rollout waits at a pause
      when: >-
        app.status.health.status == 'Suspended' and
        any(app.status.resources, {.kind == 'Job' and .name endsWith '-lws-roll'})
      send: [lws-paused]
  template.lws-paused: |
    email:
      subject: The rollout of {{.app.metadata.name}} is paused
    message: |
      The rollout of {{.app.metadata.name}} is paused. To go on, run the action promote on one of its LeaderWorkerSets, or else abort.
      {{with .context.argocdUrl}}{{.}}/applications/{{$.app.metadata.name}}{{end}}
