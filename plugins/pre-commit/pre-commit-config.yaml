# An example .pre-commit-config.yaml. The hooks are defined in .pre-commit-hooks.yaml at the root.
minimum_pre_commit_version: 3.2.0
repos:
  - repo: REPLACE_WITH_THIS_REPOSITORY
    rev: REPLACE_WITH_A_COMMIT
    hooks:
      - id: kubectl-lws-validate
      - id: kubectl-lws-diff
        args: [--fail-on, "downtime,forbidden"]
      - id: kubectl-lws-render
        args: [-f, sets, --output-dir, rendered]
