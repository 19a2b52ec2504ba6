from kubectl_lws.manifests.sources.kustomize import references

KUSTOMIZATION = b"""
namePrefix: no-path
resources: [../base, set.yaml]
patches:
- path: canary.yaml
patchesStrategicMerge:
- |
  kind: Inline
configMapGenerator:
- name: settings
  files: [key=settings.json]
"""


def test_the_paths_that_a_build_reads():
    assert references(KUSTOMIZATION) == ("../base", "set.yaml", "canary.yaml", "settings.json")


def test_one_that_does_not_parse_names_none():
    assert references(b"resources: [a\n") == ()
