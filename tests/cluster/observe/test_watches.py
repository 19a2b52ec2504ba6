"""Many sets in one command. SETS and OPEN_FILES set the size of the first test."""

import os

from kubectl_lws.render.permissions import driver_permissions
from tests.cluster.client import until
from tests.support import BIN, execute, pair, parsed, text

SETS, OPEN_FILES = int(os.environ.get("SETS", 10)), os.environ.get("OPEN_FILES", "40")


def test_many_sets_roll_with_few_open_files(lab):
    limited = "sh", "-c", 'ulimit -n "$0" && exec "$@"', OPEN_FILES, BIN / "kubectl-lws"
    for image in "ab":
        sets = [pair(1, 1, image, name=f"set{number}") for number in range(SETS)]
        result = execute(*limited, "apply", "-f", lab.file(*sets), KUBECONFIG=lab.kubeconfig, check=True)
        assert result.out.count("is rolled out") == SETS
        assert "open files" not in result.err
    lab.judge.assert_only("b", prefill=SETS, decode=SETS)


def test_sets_in_many_namespaces_share_their_watches_too(lab):
    names = [f"{lab.namespace}-{number}" for number in range(5)]
    namespaces = [{"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}} for name in names]
    proxy = lab.proxy()
    lab.start(
        *namespaces, *(pair(1, 1, namespace=name) for name in names), kubeconfig=proxy.kubeconfig
    ).succeeds()
    watched = [path for _, path in proxy.requests if "watch=1" in path]
    assert 5 <= len(watched) <= 6
    assert not [path for path in watched if "/namespaces/" in path]


def test_a_role_that_is_limited_to_names_still_hears_each_record(lab):
    def sets(image):
        return [pair(2, 2, image, name=name, steps="50%,pause") for name in ("one", "two")]

    rules = [permission.rule() for dset in sets("a") for permission in driver_permissions(parsed(dset))]
    role = {
        "apiVersion": "rbac.authorization.k8s.io/v1",
        "kind": "Role",
        "metadata": {"name": "ci"},
        "rules": rules,
    }
    lab.kubectl("create", "-f", "-", stdin=text(role))
    lab.kubectl("create", "serviceaccount", "ci")
    lab.kubectl("create", "rolebinding", "ci", "--role=ci", f"--serviceaccount={lab.namespace}:ci")
    user = {"token": lab.plane.token_of(lab.namespace, "ci")}
    lab.given(*sets("a"))
    driver = lab.start(
        *sets("b"), kubeconfig=lab.plane.write_kubeconfig(f"ci-{lab.namespace}", user, lab.namespace)
    )
    until(lambda: "".join(driver.output()).count("paused at step 2") >= 2, driver.output)
    for name in ("one", "two"):
        assert lab.lws("rollout", "promote", name).code == 0
    driver.succeeds()
