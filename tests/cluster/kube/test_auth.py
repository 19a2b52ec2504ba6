"""Tokens, certificates, exec plugins and auth-providers: which is sent, and when it is renewed."""

import base64
import json
import pty
import shutil
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import parse_qs

import pytest
import yaml

from kubectl_lws.cluster.clock import Clock
from kubectl_lws.cluster.kube.api import Api
from kubectl_lws.cluster.kube.connection import Unreachable
from kubectl_lws.cluster.kube.errors import ApiError
from kubectl_lws.errors import ClusterError
from tests.cluster.kube.desk import kubeconfig
from tests.cluster.kube.servers import Recorder, encoded
from tests.support import BIN

AUTH = "kubectl_lws.cluster.kube.auth"


@pytest.fixture
def later(monkeypatch):
    """Moves the wall clock on by some seconds."""

    def skip(seconds):
        now = time.time
        monkeypatch.setattr(time, "time", lambda: now() + seconds)

    return skip


def accept_only(desk, token):
    desk.server.status = lambda request: 200 if request.authorization == f"Bearer {token}" else 401


def expiring(seconds):
    return f"status['expirationTimestamp'] = time.strftime('%FT%TZ', time.gmtime(time.time() + {seconds}))"


def jwt(name, seconds):
    claims = json.dumps({"sub": name, "exp": int(time.time() + seconds)}).encode()
    return f"e30.{base64.urlsafe_b64encode(claims).decode().rstrip('=')}.e30"


def test_the_same_credential_wins_as_in_kubectl(desk):
    certificate = desk.authority.issue("ada")
    key = certificate.with_suffix(".key")
    files = {"client-certificate": str(certificate), "client-key": str(key)}
    data = {"client-certificate-data": encoded(certificate), "client-key-data": encoded(key)}
    desk.write("token", "from-the-file\n")
    oidc = {"id-token": jwt("ada", 3600), "client-id": "c", "idp-issuer-url": desk.server.url}
    provider = {"auth-provider": {"name": "oidc", "config": oidc}}
    plugin = desk.plugin("status['token'] = 'from-the-plugin'")
    quiet = [files, data, {**data, "token": "t"}, {"username": "ada", "password": "pä:ss"}, plugin, provider]
    quiet += [{"token": "t", "tokenFile": "token"}, {"token": "t", "tokenFile": "missing"}]
    overridden = [{**plugin, "token": "t"}, {**plugin, **files}, {**provider, "token": "t"}]
    for user in quiet + overridden:
        desk.configure(user)
        desk.said.clear()
        assert desk.ours() == desk.kubectl(), user
        assert any("has no effect" in line for line in desk.said) == (user in overridden)


def test_rotated_files_are_read_again(desk, later):
    def rotate(name):
        desk.write("token", name)
        certificate = desk.authority.issue(name)
        shutil.copy(certificate, "crt")
        shutil.copy(certificate.with_suffix(".key"), "key")

    rotate("old")
    desk.configure({"tokenFile": "token", "client-certificate": "crt", "client-key": "key"})
    connection = desk.connect()
    assert desk.send(connection).certificate == "old"
    rotate("new")
    later(61)
    request = desk.send(connection)
    assert (request.authorization, request.certificate) == ("Bearer new", "new")
    (desk.folder / "token").unlink()
    later(61)
    assert desk.send(connection) == request
    assert "cannot renew" in desk.said[0]


def test_a_401_takes_a_new_login_but_not_a_new_context(desk, monkeypatch):
    desk.write("prod", kubeconfig(desk.cluster("/prod"), {"token": "prod"}, "prod"))
    desk.configure({"token": "old", "as": "ada"}, desk.cluster("/staging"))
    monkeypatch.setenv("KUBECONFIG", "config:prod")
    api = Api(desk.connect(), Clock())
    changed = kubeconfig(desk.cluster("/staging"), {"token": "new", "as": "root"}, namespace="other")
    desk.write("config", {**changed, "current-context": "prod"})
    accept_only(desk, "new")
    api.request("GET", "/api")
    assert [request.authorization for request in desk.server.requests] == ["Bearer old", "Bearer new"]
    for request in desk.server.requests:
        assert (request.path, request.impersonation) == ("/staging/api", {"impersonate-user": ["ada"]})
    assert api.connection.namespace == "default"


@pytest.mark.parametrize("change", ["cluster", "user", "broken", "gone"])
def test_a_401_takes_nothing_from_a_file_that_now_means_something_else(desk, change):
    path = desk.configure({"token": "old"}, desk.cluster("/staging"))
    api = Api(desk.connect(), Clock())
    content = kubeconfig(desk.cluster("/prod" if change == "cluster" else "/staging"), {"token": "new"})
    if change == "user":
        content["users"][0]["name"] = content["contexts"][0]["context"]["user"] = "root"
    desk.write("config", "{" if change == "broken" else content)
    if change == "gone":
        path.unlink()
    accept_only(desk, "new")
    with pytest.raises(ApiError):
        api.request("GET", "/api")
    assert {(r.path, r.authorization) for r in desk.server.requests} == {("/staging/api", "Bearer old")}


def test_a_plugin_is_run_as_kubectl_runs_it(desk, monkeypatch):
    settings = {"args": ["a b", "$HOME"], "env": [{"name": "TEAM", "value": "x"}], "provideClusterInfo": True}
    extension = {"name": "client.authentication.k8s.io/exec", "extension": {"audience": "a"}}
    cluster = {**desk.cluster(), "tls-server-name": "api.test", "extensions": [extension]}
    desk.configure(desk.plugin(**settings), cluster)
    monkeypatch.chdir(desk.authority.folder)
    assert (desk.kubectl().authorization, desk.ours().authorization) == ("Bearer run-1", "Bearer run-2")
    theirs, ours = desk.runs()
    assert ours == theirs


@pytest.mark.parametrize("seconds", [120, -3600])
def test_a_short_lived_token_is_used_until_it_expires(desk, later, monkeypatch, seconds):
    monkeypatch.setattr(f"{AUTH}.exec_plugin._GRACE_SECONDS", 120)
    desk.configure(desk.plugin(expiring(seconds)))
    connection = desk.connect()
    assert {desk.send(connection).authorization for _ in range(20)} == {"Bearer run-1"}
    later(121)
    assert {desk.send(connection).authorization for _ in range(20)} == {"Bearer run-2"}


def test_a_certificate_from_a_plugin_is_renewed(desk, later):
    for run in (1, 2):
        desk.authority.issue(f"run-{run}")
    read = f"open(f'{desk.authority.folder}/run-{{run}}.%s').read()"
    code = f"status = dict(clientCertificateData={read % 'crt'}, clientKeyData={read % 'key'})"
    desk.configure(desk.plugin(f"{code}\n{expiring(120)}"))
    connection = desk.connect()
    assert desk.send(connection).certificate == "run-1"
    later(121)
    assert desk.send(connection).certificate == "run-2"


def test_many_refused_requests_share_one_run(desk):
    desk.configure(desk.plugin())
    api = Api(desk.connect(), Clock())
    accept_only(desk, "run-2")
    with ThreadPoolExecutor(20) as pool:
        list(pool.map(lambda _: api.request("GET", "/api"), range(20)))
    assert len(desk.runs()) == 2


def test_a_plugin_that_fails_once_is_run_again(desk):
    desk.configure(desk.plugin("if run == 1: sys.exit('no network')"))
    assert desk.ours().authorization == "Bearer run-2"
    assert "no network" in desk.said[0]


def test_a_plugin_that_fails_during_a_rollout_is_an_outage_that_passes(desk, monkeypatch):
    monkeypatch.setattr(f"{AUTH}.source._REST_SECONDS", 0)
    desk.configure(desk.plugin("if 2 <= run <= 5: sys.exit('no network')"))
    connection = desk.connect()
    desk.send(connection)
    connection.reload()
    for _ in range(2):
        with pytest.raises(Unreachable, match="no network"):
            desk.send(connection)
    assert desk.send(connection).authorization == "Bearer run-6"


@pytest.mark.parametrize(
    ("code", "settings", "words"),
    [
        ("print('hunter2')", {}, "printed no JSON"),
        ("status = {'clientKeyData': 'hunter2'}", {}, "neither a token nor a certificate"),
        ("seen['info']['apiVersion'] = 'v0'", {}, "printed no ExecCredential of"),
        ("", {"command": "bin/missing", "installHint": "get it\nfrom IT"}, "get it from IT"),
        ("", {"interactiveMode": "Always"}, "with a terminal"),
    ],
)
def test_a_plugin_that_cannot_work(desk, code, settings, words):
    desk.configure(desk.plugin(code, **settings))
    with pytest.raises(ClusterError, match=words) as error:
        desk.connect()
    assert "hunter2" not in str(error.value)


def test_a_plugin_that_waits_is_heard_and_one_that_hangs_is_ended(desk, monkeypatch):
    def hear(line):
        desk.said.append(line)
        if line == "open this page":
            monkeypatch.setattr(time, "monotonic", lambda now=time.monotonic: now() + 200)

    monkeypatch.setattr(f"{AUTH}.exec_plugin.QUIET_SECONDS", 0.1)
    desk.configure(desk.plugin("os.write(2, b'open this page\\n'); time.sleep(600)"))
    with pytest.raises(ClusterError, match="gave no answer in 3m"):
        desk.connect(hear)
    assert desk.said == [f"waiting for the exec plugin {desk.folder}/bin/plugin", "open this page"]


def test_a_plugin_may_leave_a_process_behind(desk, monkeypatch):
    monkeypatch.setattr(f"{AUTH}.exec_plugin.QUIET_SECONDS", 0.1)
    running = desk.write("running", "")
    code = "if not os.fork():\n while os.path.exists('running'): time.sleep(0.05)\n os._exit(0)"
    desk.configure(desk.plugin(code))
    try:
        assert desk.ours().authorization == "Bearer run-1"
    finally:
        running.unlink()


def test_a_plugin_can_prompt_on_a_terminal(desk):
    code = "assert seen['info']['spec']['interactive']; status['token'] = sys.stdin.readline()"
    desk.configure(desk.plugin(code, interactiveMode="IfAvailable"))
    desk.server.status = lambda request: 404
    keyboard, terminal = pty.openpty()
    with open(keyboard, "wb", buffering=0) as keys, open(terminal) as stdin:
        keys.write(b"typed\n")
        subprocess.run([BIN / "kubectl-lws", "status"], stdin=stdin, capture_output=True, timeout=120)
    assert {request.authorization for request in desk.server.requests} == {"Bearer typed"}


@pytest.fixture
def issuer(desk):
    """It accepts each refresh token once. The kubeconfig has an expired id-token."""
    with Recorder(desk.authority) as server:
        server.issued = []

        def answer(request, body):
            if request.path != "/token":
                return {"token_endpoint": f"{server.url}/token"}
            form = parse_qs(body.decode())
            if form.get("client_id") != ["c"]:
                return {"error": "invalid_client"}
            if form["refresh_token"] != [f"refresh-{len(server.issued)}"]:
                return {"error": "invalid_grant"}
            server.issued.append(jwt(f"ada-{len(server.issued)}", 3600))
            tokens = {"id_token": server.issued[-1], "refresh_token": f"refresh-{len(server.issued)}"}
            return {**tokens, "access_token": "unused", "token_type": "Bearer"}

        server.answer = answer
        server.config = {"idp-issuer-url": server.url, "client-id": "c", "refresh-token": "refresh-0"}
        server.config |= {"id-token": jwt("ada", -10), "idp-certificate-authority": str(desk.authority.file)}
        yield server


def test_a_renewed_oidc_token_is_saved_for_kubectl(desk, issuer):
    path = desk.configure({"auth-provider": {"name": "oidc", "config": issuer.config}})
    path.chmod(0o600)
    assert desk.ours() == desk.kubectl() == desk.ours()
    (token,) = issuer.issued
    assert desk.ours().authorization == f"Bearer {token}"
    (user,) = yaml.safe_load(path.read_text())["users"]
    assert user["user"]["auth-provider"]["config"]["refresh-token"] == "refresh-1"
    assert (path.stat().st_mode & 0o777, desk.said) == (0o600, [])


def test_oidc_tokens_that_cannot_be_saved_are_still_used(desk, issuer, later):
    desk.configure({"auth-provider": {"name": "oidc", "config": issuer.config}})
    desk.write("config.lock", "")
    connection = desk.connect()
    assert "cannot save the renewed token" in desk.said[0]
    later(3600)
    assert desk.send(connection).authorization == f"Bearer {issuer.issued[1]}"


def test_an_oidc_token_that_kubectl_has_renewed_is_taken_up(desk, issuer, later):
    issuer.config["id-token"] = jwt("ada", 600)
    desk.configure({"auth-provider": {"name": "oidc", "config": issuer.config}})
    connection = desk.connect()
    desk.configure(
        {"auth-provider": {"name": "oidc", "config": {**issuer.config, "id-token": jwt("ada", -9)}}}
    )
    theirs = desk.kubectl()
    later(600)
    assert desk.send(connection) == theirs
    assert len(issuer.issued) == 1


def test_a_spent_refresh_token_asks_for_a_login(desk, issuer):
    desk.configure({"auth-provider": {"name": "oidc", "config": {**issuer.config, "refresh-token": "old"}}})
    with pytest.raises(ClusterError, match="answered invalid_grant; log in again"):
        desk.connect()


def test_an_oidc_issuer_is_verified(desk, issuer):
    del issuer.config["idp-certificate-authority"]
    desk.configure({"auth-provider": {"name": "oidc", "config": issuer.config}})
    with pytest.raises(ClusterError, match="cannot renew its token"):
        desk.connect()
    assert issuer.requests == []


def test_the_gcp_provider(desk):
    answer = {"credential": {"access_token": "renewed", "token_expiry": "2999-01-01T00:00:00Z"}}
    config = {"cmd-path": "cat", "cmd-args": desk.write("answer", answer).name}
    desk.configure({"auth-provider": {"name": "gcp", "config": config}})
    assert desk.ours().authorization == "Bearer renewed"
