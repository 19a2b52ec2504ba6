"""The choice of cluster, user and namespace, beside the real kubectl's."""

import json
import os
import random
import shutil
from collections import Counter

import pytest
import yaml

from kubectl_lws.errors import ClusterError
from tests.cluster.kube.desk import kubeconfig
from tests.cluster.kube.servers import encoded

NAMES = ("a", "b")
ARRANGEMENTS = int(os.environ.get("KUBECONFIG_ARRANGEMENTS", "60"))


def random_file(rng, desk, folder):
    """Each server, token and namespace says which file it is from. Paths are relative to the file."""

    def some():
        return [name for name in NAMES if rng.random() < 0.9]

    def cluster(name):
        authority = rng.choice(
            [{"certificate-authority": "ca"}, {"certificate-authority-data": encoded(desk.authority.file)}]
        )
        return {"server": f"{desk.server.url}/{folder}-{name}{rng.choice(['', '/'])}", **authority}

    def user(name):
        other = {"as": f"{folder}-{name}"}
        return {
            **rng.choice([{"token": f"{folder}-{name}"}, {"tokenFile": "token"}]),
            **rng.choice([{}, {}, other, {**other, "as-groups": ["x", "y"], "as-uid": "7"}]),
        }

    def context(name):
        namespace = rng.choice(
            [{}, {"namespace": ""}, {"namespace": None}, {"namespace": f"{folder}-{name}"}]
        )
        return {"cluster": rng.choice(NAMES), "user": rng.choice(NAMES), **namespace}

    desk.write(f"{folder}/token", f"file-{folder}\n")
    shutil.copy(desk.authority.file, desk.folder / folder / "ca")
    if rng.random() < 0.15:
        return rng.choice(["", "\n", "# nothing yet\n", "{}", "apiVersion: v1\nkind: Config\nusers: null\n"])
    content = {
        **rng.choice([{}, {"apiVersion": "v1", "kind": "Config", "preferences": {}}]),
        **rng.choice([{}, *({"current-context": name} for name in ("", None, *NAMES * 3))]),
        "clusters": [{"name": name, "cluster": cluster(name)} for name in some()],
        "users": [{"name": name, "user": user(name)} for name in some()],
        "contexts": [{"name": name, "context": context(name)} for name in some()],
    }
    text = rng.choice([json.dumps, yaml.safe_dump, lambda data: f"\ufeff---\n{yaml.safe_dump(data)}"])(
        content
    )
    return text.replace("\n", rng.choice(["\n", "\r\n"]))


def arrange(seed, desk, monkeypatch):
    """Writes files and sets KUBECONFIG. Returns the flags."""
    rng = random.Random(seed)
    files = [desk.write(f"{name}/config", random_file(rng, desk, name)) for name in ("one", "two", ".kube")]
    link = desk.folder / "two/link"
    link.unlink(missing_ok=True)
    link.symlink_to("../one/config")
    spellings = [*map(str, files * 2), "one/config", "./one/../two/config", "two/link", "missing", ""]
    monkeypatch.setenv(
        "KUBECONFIG", os.pathsep.join(rng.choices(spellings, k=rng.choice([0, 1, 2, 3, 3, 4])))
    )
    flags = {
        "kubeconfig": rng.choice([*spellings, "one/config:two/config"]),
        "context": rng.choice([*NAMES, *NAMES, "other"]),
        "as_user": "flag",
        "as_groups": ("g", "h,i"),
        "as_uid": "9",
    }
    return {name: value for name, value in flags.items() if rng.random() < (0.1 if "as_" in name else 0.25)}


def test_random_arrangements_of_files(desk, monkeypatch):
    outcomes = Counter()
    for seed in range(ARRANGEMENTS):
        flags = arrange(seed, desk, monkeypatch)
        theirs = desk.kubectl(**flags)
        try:
            ours = desk.ours(**flags)
        except ClusterError:
            ours = None
        assert ours == (None if theirs and theirs.path.startswith("/guess") else theirs), (seed, flags)
        outcomes[bool(ours)] += 1
    assert min(outcomes[True], outcomes[False]) > ARRANGEMENTS / 4
    assert desk.said == []


def test_the_first_file_decides(desk, monkeypatch):
    for name in ("staging", "prod"):
        desk.write(name, kubeconfig(desk.cluster(f"/{name}"), {"token": name}, name))
    monkeypatch.setenv("KUBECONFIG", "staging:prod")
    assert desk.ours() == desk.kubectl()
    assert desk.ours().path == "/staging/api/v1/namespaces/default/configmaps"


def test_files_that_were_joined(desk):
    one, two = (yaml.safe_dump(kubeconfig(desk.cluster(f"/{name}"), {"token": name}, name)) for name in NAMES)
    for text, warning in ((one + two, "warning"), (f"{one}---\n{two}", "only the first document")):
        desk.write("config", text)
        assert desk.ours() == desk.kubectl()
        assert warning in desk.said.pop()


def test_every_kind_of_impersonation(desk):
    extra = {"example.test/scope": ["a", "b"], "reason": ["née"]}
    desk.configure(
        {"token": "t", "as": "zoë 李", "as-uid": "7", "as-groups": ["x", "y"], "as-user-extra": extra}
    )
    assert desk.ours() == desk.kubectl()
    assert len(desk.ours().impersonation) == 5


def test_no_credentials_go_over_plain_http(desk):
    desk.configure({"token": "secret", "as": "ada"}, {"server": desk.plain.url.removeprefix("http://")})
    assert desk.ours() == desk.kubectl()
    assert desk.ours().authorization is None
    assert "credentials are not sent" in desk.said[0]


def test_a_misspelt_field_is_named(desk):
    desk.configure(namespce="serving")
    assert desk.ours() == desk.kubectl()
    (warning,) = desk.said
    assert "config:1:" in warning
    assert "did you mean namespace?" in warning


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("clusters: [", "config:"),
        ("- a list", "expected a mapping"),
        ("kind: Deployment", "a kubeconfig has kind Config"),
        ("contexts:\n- name: 123", "config:2:"),
        ("users:\n- name: a\n- name: a", "two users named a"),
        ("users:\n- user: {exec: {args: x}}", "users[0].user.exec.args: expected a list"),
        ("current-context: gone", "there is no context gone"),
    ],
)
def test_a_bad_file_is_refused_even_after_a_good_one(desk, monkeypatch, content, words):
    desk.write("good", {**kubeconfig(desk.cluster(), {"token": "t"}), "current-context": ""})
    desk.write("config", content)
    monkeypatch.setenv("KUBECONFIG", "good:config")
    flags = {} if "current-context" in content else {"context": "test"}
    assert desk.kubectl(**flags) is None
    with pytest.raises(ClusterError) as error:
        desk.ours(**flags)
    assert words in str(error.value)


@pytest.mark.parametrize(
    ("user", "cluster", "words"),
    [
        ({"as-groups": ["x"]}, {}, "needs a user"),
        ({"as": " "}, {}, "cannot impersonate"),
        ({"token": "hunter2\nmore"}, {}, "line break"),
        ({"tokenFile": "missing"}, {}, "cannot read the tokenFile"),
        ({"tokenFile": os.devnull}, {}, "is empty"),
        ({"client-certificate-data": "eA=="}, {}, "has no key"),
        ({"client-certificate-data": "eA==", "client-key-data": "eA=="}, {}, "not a matching pair"),
        ({"auth-provider": {"name": "azure"}}, {}, "use an exec plugin"),
        ({"exec": {"command": "x"}}, {}, "apiVersion is missing"),
        ({}, {"server": ""}, "has no server"),
        ({}, {"certificate-authority": "missing"}, "cannot read the certificate-authority"),
        ({}, {"certificate-authority": None, "certificate-authority-data": "!"}, "not base64"),
        ({}, {"certificate-authority": None, "certificate-authority-data": "eA=="}, "not PEM"),
        ({}, {"proxy-url": "ftp://me:hunter2@127.0.0.1"}, "proxy-url is not a usable URL"),
        ({}, {"proxy-url": "http://me:1/hunter2@127.0.0.1"}, "proxy-url is not a usable URL"),
    ],
)
def test_a_bad_setting_is_one_line_with_no_secret(desk, user, cluster, words):
    desk.configure(user, {**desk.cluster(), **cluster})
    with pytest.raises(ClusterError, match=words) as error:
        desk.connect()
    (line,) = error.value.args
    assert "hunter2" not in line


@pytest.fixture
def pod(desk, monkeypatch):
    desk.write("account/token", "of-the-pod")
    desk.write("account/namespace", "home\n")
    shutil.copy(desk.authority.file, desk.folder / "account/ca.crt")
    monkeypatch.setattr("kubectl_lws.cluster.kube.config.target.SERVICE_ACCOUNT", desk.folder / "account")
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "127.0.0.1")
    monkeypatch.setenv("KUBERNETES_SERVICE_PORT", str(desk.server.server_port))


def test_in_a_pod(desk, pod, monkeypatch):
    def seen(**flags):
        request = desk.ours(**flags)
        return f"{request.path.removesuffix('/configmaps')} {request.authorization}"

    assert seen() == "/api/v1/namespaces/home Bearer of-the-pod"
    assert desk.ours(as_user="ada").impersonation == {"impersonate-user": ["ada"]}
    desk.write("config", "")
    assert seen() == seen(kubeconfig="config") == "/api/v1/namespaces/home Bearer of-the-pod"
    desk.write("config", {"current-context": "c", "contexts": [{"name": "c", "context": {"namespace": "n"}}]})
    assert seen() == "/api/v1/namespaces/n Bearer of-the-pod"
    desk.configure(cluster=desk.cluster("/far"))
    assert seen() == "/far/api/v1/namespaces/home Bearer secret"
    monkeypatch.setenv("POD_NAMESPACE", "given")
    assert seen() == "/far/api/v1/namespaces/given Bearer secret"
    desk.configure(cluster=desk.cluster("/far"), namespace="default")
    assert seen() == "/far/api/v1/namespaces/default Bearer secret"


def test_a_pod_never_stands_in_for_a_cluster_that_was_named(desk, pod):
    desk.write("config", {**kubeconfig(desk.cluster(), {"token": "t"}), "clusters": []})
    for flags in ({}, {"context": "other"}, {"kubeconfig": "missing"}):
        with pytest.raises(ClusterError):
            desk.connect(**flags)
