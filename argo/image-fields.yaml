# Lets kustomize's `images` reach KUBECTL_LWS_IMAGE too.
images:
  - kind: Deployment
    path: spec/template/spec/containers/env/value
