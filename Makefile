PYTHON ?= python3
BIN := $(CURDIR)/.venv/bin
export PATH := $(BIN):$(CURDIR)/.tools/k8s/bin:$(PATH)
export HELM3 ?= $(wildcard $(CURDIR)/.tools/helm3/bin/helm)

.PHONY: example demo test e2e lint tools generate bench krew

example: .venv/installed
	@$(BIN)/kubectl-lws render -f examples/small.yaml

demo: .venv/dev .tools/installed
	@$(BIN)/python -m scripts.demo

test: .venv/dev
	$(BIN)/pytest -n 5 --dist loadgroup --ignore tests/e2e $(ARGS)

# Pods that really run, on the cluster that E2E_KUBECONFIG names. It needs LWS, and no GPU.
e2e: .venv/dev
	@test -n "$(E2E_KUBECONFIG)" || { echo "set E2E_KUBECONFIG to the kubeconfig of a test cluster" >&2; exit 2; }
	$(BIN)/pytest -n 3 tests/e2e $(ARGS)

lint: .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# The real programs that the tests use. Without them, those tests skip.
tools: .tools/installed

generate: .venv/dev
	$(BIN)/python scripts/generate_pod_schema.py
	$(BIN)/python scripts/generate.py

bench: .venv/dev
	$(BIN)/python -m bench.render
	$(BIN)/python -m bench.offline

krew: .venv/installed
	$(BIN)/python plugins/kubectl/build_krew.py $(ARGS)

.venv/installed: pyproject.toml
	@$(PYTHON) -m venv .venv
	@$(BIN)/pip install --quiet --editable . >&2
	@$(BIN)/python -m compileall -q kubectl_lws
	@touch $@

.venv/dev: .venv/installed
	$(BIN)/pip install --quiet --editable '.[dev]'
	@touch $@

.tools/installed:
	micromamba create -y -q -p $(CURDIR)/.tools/k8s -c conda-forge --override-channels \
		kubernetes-server=1.34 kubernetes-client=1.34 etcd kustomize=5 kubernetes-helm=4 openssl prometheus
	micromamba create -y -q -p $(CURDIR)/.tools/helm3 -c conda-forge --override-channels kubernetes-helm=3
	@touch $@
