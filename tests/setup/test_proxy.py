"""The cluster's proxy, with its own flags and routes, before two real servers. Only the addresses are changed."""

import json
import socket
import subprocess
from contextlib import ExitStack, contextmanager, suppress

import httpx
import pytest

from tests.integration.helpers import TINY, endless_job, submit, train
from tests.integration.server import PATIENCE, eventually, serve
from tests.setup.deployment import SERVICES, program
from tests.setup.readme import CHECKOUT

pytestmark = pytest.mark.slow

KEY = "the-clusters-key"
BEARER = {"Authorization": f"Bearer {KEY}"}


@contextmanager
def proxied(folder):
    """Yield a client of the proxy, and the replicas."""
    traefik = program("traefik")
    routes = (CHECKOUT / "deploy" / "proxy.yml").read_text()
    with ExitStack() as stack:
        replicas = [stack.enter_context(serve(folder / "data", env={"SVM_API_KEY": KEY})) for _ in range(2)]
        for number, replica in enumerate(replicas, 1):
            assert f"http://replica-{number}:8000" in routes
            routes = routes.replace(f"http://replica-{number}:8000", replica.url)
        (folder / "proxy.yml").write_text(routes)
        with socket.create_server(("127.0.0.1", 0)) as free:
            address = f"127.0.0.1:{free.getsockname()[1]}"
        flags = [flag.replace(":8080", address).replace("/etc", str(folder)) for flag in SERVICES["proxy"]["command"]]
        proxy = stack.enter_context(subprocess.Popen([traefik, *flags], env={}))
        stack.callback(proxy.kill)
        client = httpx.Client(base_url=f"http://{address}", headers=BEARER, timeout=PATIENCE, trust_env=False)

        def is_up():
            assert proxy.poll() is None
            with suppress(httpx.ConnectError):
                return client.get("/health/ready").is_success

        with client:
            eventually(is_up)
            yield client, replicas


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    with proxied(tmp_path_factory.mktemp("proxy")) as (client, _):
        yield client


def answerer(response):
    """Each process begins its request ids alike."""
    assert response.is_success, response.text
    return response.headers["X-Request-Id"].partition("-")[0]


def test_a_large_upload_passes(client):
    rows = "".join(f"{row % 4},{'ab'[row % 4 // 2]},{'x' * 2000}\n" for row in range(20_000))
    settings = {"target": "label", "ignore": '["padding"]', "wait": 60}
    response = client.post("/train", data=settings, files={"file": ("big.csv", f"x,label,padding\n{rows}")})
    assert (response.status_code, response.json()["n_rows"]) == (201, 20_000)


def test_events_come_while_training_goes_on(client):
    model_id = submit(client, endless_job())
    with client.stream("GET", f"/models/{model_id}/events") as events:
        states = (json.loads(line.removeprefix("data: ")) for line in events.iter_lines() if "data:" in line)
        assert any(state["status"] == "training" for state in states)
    assert client.delete(f"/models/{model_id}").status_code == 204


def test_one_sign_in_holds_on_both_replicas_and_only_from_our_origin(client):
    with httpx.Client(base_url=client.base_url, headers={"Host": "localhost:8080"}, trust_env=False) as browser:
        assert browser.get("/models").status_code == 401
        assert browser.post("/sign-in", content=KEY, headers={"Origin": "http://localhost:8080"}).status_code == 204
        assert len({answerer(browser.get("/console/models")) for _ in range(4)}) == 2
        assert browser.get("/models", headers={"Origin": "http://example.com"}).json()["code"] == "foreign_origin"
        assert browser.get("/models", headers={"Host": "example.com"} | BEARER).json()["code"] == "foreign_host"


def test_no_request_fails_after_a_replica_is_killed(tmp_path):
    with proxied(tmp_path) as (client, replicas):
        request = {"model_id": train(client, TINY)["id"], "features": TINY["features"]}
        assert len({answerer(client.post("/predict", json=request)) for _ in range(4)}) == 2
        replicas[0].kill()
        assert len({answerer(client.post("/predict", json=request)) for _ in range(20)}) == 1
        assert train(client, TINY)["status"] == "ready"
