from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.cluster.argocd.real import App, running_argocd
from tests.cluster.lab import Lab


@pytest.fixture(scope="package")
def argocd(planes, tmp_path_factory):
    with running_argocd(planes, tmp_path_factory.mktemp("argocd")) as argocd:
        yield argocd


@pytest.fixture
def at_once(argocd, tmp_path_factory):
    """Argo CD mostly waits, so a test runs its story in several apps at once, each in its own way."""

    def tell(story, folder, server_side, parameters=None, **way):
        lab = Lab(argocd.plane, folder)
        app = App(lab, server_side, **(parameters or {}))
        try:
            story(lab, app, **way)
        except AssertionError as error:
            error.add_note(f"in {lab.namespace}, with {way} and server_side={server_side}")
            raise
        finally:
            lab.client.call("DELETE", app.path)
            lab.node.kill_jobs()
            lab.close()

    def at_once(story, ways):
        with ThreadPoolExecutor(len(ways)) as pool:
            runs = [pool.submit(tell, story, tmp_path_factory.mktemp("app"), **way) for way in ways]
        if errors := [error for run in runs if (error := run.exception())]:
            raise ExceptionGroup(story.__name__, errors)

    return at_once
