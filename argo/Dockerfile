# Build from the repository's root. For a driver in a Deployment:
#   docker build -f argo/Dockerfile --target driver -t kubectl-lws:dev .
# For Argo CD's sidecar and its rollout Job:
#   docker build -f argo/Dockerfile --build-arg ARGOCD_IMAGE=<your repo server's image> -t kubectl-lws:dev .
ARG ARGOCD_IMAGE=scratch

FROM python:3.11-slim AS driver
RUN useradd --system --uid 999 --home-dir /tmp argocd
COPY pyproject.toml README.md /src/
COPY kubectl_lws /src/kubectl_lws
COPY argo /src/argo
RUN pip install --no-cache-dir /src && rm -rf /src
ENV HOME=/tmp
USER 999
CMD ["kubectl-lws", "--help"]

FROM ${ARGOCD_IMAGE} AS argocd

FROM driver
USER 0
# git is for kustomize's remote bases.
RUN apt-get update && apt-get install -y --no-install-recommends git && rm -rf /var/lib/apt/lists/*
# Argo CD's own Helm and kustomize, so that an app builds the same with and without the plugin.
COPY --from=argocd /usr/local/bin/helm /usr/local/bin/kustomize /usr/local/bin/
COPY argo/plugin.yaml /home/argocd/cmp-server/config/plugin.yaml
USER 999
