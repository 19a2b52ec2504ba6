# One image for the sidecar and the rollout Job. Build it from the repository's root:
#   docker build -f argo/Dockerfile --build-arg ARGOCD_IMAGE=<your repo server's image> -t kubectl-lws:dev .
ARG ARGOCD_IMAGE
FROM ${ARGOCD_IMAGE} AS argocd

FROM python:3.11-slim
# git is for kustomize's remote bases.
RUN apt-get update && apt-get install -y --no-install-recommends git && rm -rf /var/lib/apt/lists/* \
 && useradd --system --uid 999 --home-dir /tmp argocd
# Argo CD's own Helm and kustomize, so that an app builds the same with and without the plugin.
COPY --from=argocd /usr/local/bin/helm /usr/local/bin/kustomize /usr/local/bin/
COPY pyproject.toml README.md /src/
COPY kubectl_lws /src/kubectl_lws
COPY argo /src/argo
RUN pip install --no-cache-dir /src && rm -rf /src
COPY argo/plugin.yaml /home/argocd/cmp-server/config/plugin.yaml
ENV HOME=/tmp
USER 999
CMD ["kubectl-lws", "--help"]
