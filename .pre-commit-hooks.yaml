- id: kubectl-lws-diff
  name: kubectl lws diff
  description: Show what this commit will restart.
  entry: kubectl-lws hook diff
  language: python
  minimum_pre_commit_version: 3.2.0
  # Deleted files are never passed to a hook, so it asks git itself.
  always_run: true
  pass_filenames: false
  verbose: true
  stages: [pre-commit, pre-merge-commit, pre-push, manual]
- id: kubectl-lws-validate
  name: kubectl lws validate
  description: Validate the DisaggregatedSets that these files belong to.
  entry: kubectl-lws hook validate
  language: python
  minimum_pre_commit_version: 3.2.0
  files: (\.(ya?ml|json|tpl|tgz)|(^|/)(Kustomization|Chart\.lock))$
  require_serial: true
  verbose: true
- id: kubectl-lws-render
  name: kubectl lws render
  description: Keep committed rendered manifests current. Give -f or -k, and --output-dir, in args.
  entry: kubectl-lws hook render
  language: python
  minimum_pre_commit_version: 3.2.0
  always_run: true
  pass_filenames: false
