"""Keys, hosts, origins, the path prefix, upload slots, metrics and the log, on real servers."""

import json
import re
import socket
import stat
import subprocess
from contextlib import closing, contextmanager
from http.client import HTTPResponse
from pathlib import Path

import httpx
import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests.integration.helpers import TINY, predict, problem_detail, train, upload
from tests.integration.server import eventually, serve

DOCS = Path(__file__).parents[2] / "docs"
API_KEY, PREDICT_KEY = "the-api-key-5c1f", "the-predict-key-77ab"
ROW = [[0.5, 2.0]]


def bearer(key):
    return {"Authorization": f"Bearer {key}"}


def samples(client, name):
    families = text_string_to_metric_families(client.get("/metrics").text)
    found = (sample for family in families for sample in family.samples if sample.name == name)
    return {tuple(value for _, value in sorted(sample.labels.items())): sample.value for sample in found}


def log_entries(server):
    return [json.loads(line) for line in server.log.read_text().split("\n")[:-1]]


@pytest.fixture(scope="module")
def keyed(tmp_path_factory):
    """As it would be deployed: on every address, with both keys, under a prefix. Its client has the API key."""
    folder = tmp_path_factory.mktemp("keyed")
    (folder / "key").write_text(f"{PREDICT_KEY}\r\n")
    settings = {
        "SVM_LISTEN_HOST": "0.0.0.0",
        "SVM_API_KEY": API_KEY,
        "SVM_PREDICT_KEY_FILE": str(folder / "key"),
        "SVM_ROOT_PATH": "/svm/",
        "SVM_MAX_CONCURRENT_UPLOADS": "1",
        "SVM_UPLOAD_STALL_SECONDS": "1.5",
    }
    with serve(folder / "data", env=settings) as server:
        server.client.headers.update(bearer(API_KEY))
        yield server
        assert not re.search(f"Traceback|{API_KEY}|{PREDICT_KEY}", server.log.read_text())


@pytest.fixture
def stranger(keyed):
    with httpx.Client(base_url=keyed.url, trust_env=False, timeout=60) as client:
        yield client


@pytest.fixture(scope="module")
def curved(keyed):
    return train(keyed.client, TINY | {"kernel": "rbf"})["id"]


@pytest.mark.parametrize("host", ["localhost:9000", "LOCALHOST.", "127.0.0.2", "[::1]:8000", "svm.localhost"])
def test_loopback_answers_to_its_own_names(client, host):
    assert client.get("/models", headers={"Host": host, "Origin": f"http://{host}"}).status_code == 200


@pytest.mark.parametrize("host", ["example.com", "localhost.example.com", "127.0.0.1.example.com", "a@localhost", ""])
def test_loopback_refuses_other_names_but_to_probes(client, host):
    for response in client.get("/", headers={"Host": host}), client.post("/predict", headers={"Host": host}):
        assert "SVM_ALLOWED_HOSTS" in problem_detail(response, 403, "foreign_host")
    assert client.get("/health/ready", headers={"Host": host}).status_code == 200


@pytest.mark.usefixtures("stores_nothing")
def test_other_sites_may_link_but_not_call(client):
    for origin in "https://example.com", "null", "http://127.0.0.1:1":
        assert problem_detail(client.post("/train", json=TINY, headers={"Origin": origin}), 403, "foreign_origin")
    elsewhere = {"Sec-Fetch-Site": "cross-site"}
    assert problem_detail(client.get("/models", headers=elsewhere | {"Sec-Fetch-Dest": "image"}), 403, "foreign_origin")
    assert client.get("/", headers=elsewhere | {"Sec-Fetch-Dest": "document"}).status_code == 200


def test_each_route_takes_exactly_the_keys_that_it_should(stranger, curved):
    paths = stranger.get("/openapi.json").json()["paths"]
    routes = [(method.upper(), path) for path in paths for method in paths[path]]
    routes += [("GET", "/"), ("GET", "/console/models/{id}"), ("POST", "/console/models/{id}/answer"), ("GET", "/x")]
    for method, template in routes:
        path = re.sub(r"\{.*?\}", curved, template)
        keys = ({}, bearer("wrong"), bearer(PREDICT_KEY))
        none, wrong, predicting = (stranger.request(method, path, headers=key) for key in keys)
        if "/health/" in path:
            assert none.status_code == 200
            continue
        assert (none.status_code, wrong.status_code, none.headers["www-authenticate"]) == (401, 401, "Bearer"), path
        assert (predicting.status_code != 403) == (path in ("/predict", "/metrics") or path.startswith("/v2")), path


def test_head_takes_the_key_that_get_takes(stranger):
    assert stranger.head("/health/ready").status_code == 200
    assert stranger.head("/metrics", headers=bearer(PREDICT_KEY)).status_code == 200
    assert stranger.head("/metrics").status_code == 401
    assert stranger.head("/models", headers=bearer(PREDICT_KEY)).status_code == 403


def test_a_key_works_under_any_host_and_in_any_spelling_of_the_scheme(stranger):
    assert stranger.get("/models", headers={"Authorization": f"bearer  {API_KEY}", "Host": "svm.test"}).is_success
    assert stranger.get("/models", headers={"Authorization": API_KEY}).status_code == 401
    assert stranger.get("/models", headers=bearer(API_KEY) | {"Origin": "http://svm.test"}).status_code == 403


def test_the_predict_key_gets_explanations_by_feature_but_not_by_row(keyed, stranger, curved):
    stranger.headers.update(bearer(PREDICT_KEY))
    assert predict(stranger, curved, ROW, include=["decision_values"])["predictions"] == ["a"]
    question = {"model_id": curved, "features": ROW, "include": ["explanations"]}
    for response in (
        stranger.post("/predict", json=question),
        stranger.post("/svm/predict", json=question, headers={"Accept": "text/csv"}),
        upload(stranger, "/predict", b"x0,x1\n0.5,2\n", model_id=curved, include=["explanations"]),
    ):
        assert "training rows" in problem_detail(response, 403, "key_not_allowed")
    assert "row" in keyed.client.post("/predict", json=question).json()["explanations"][0]["contributions"][0]
    straight = train(keyed.client, TINY)["id"]
    [explained] = predict(stranger, straight, ROW, include=["explanations"])["explanations"]
    assert explained["contributions"][0]["feature"] == "x0"


def test_errors_under_v2_have_that_protocols_shape(keyed, stranger):
    for response, status in (stranger.get("/v2/models/m"), 401), (keyed.client.get("/svm/v2/nothing"), 404):
        assert (response.status_code, list(response.json())) == (status, ["error"])


def test_a_browser_signs_in_with_the_api_key_alone(stranger, curved):
    page = stranger.get(f"/svm/console/models/{curved}", headers={"Accept": "text/html"})
    assert (page.status_code, 'src="../../console/static/sign-in.js"' in page.text) == (401, True)
    assert problem_detail(stranger.post("/svm/sign-in", content="wrong"), 401, "key_required")
    assert problem_detail(stranger.post("/svm/sign-in", content=PREDICT_KEY), 403, "key_not_allowed")

    cookie = stranger.post("/svm/sign-in", content=API_KEY).headers["set-cookie"]
    assert {"HttpOnly", "SameSite=strict"} <= set(cookie.split("; "))
    assert API_KEY not in cookie
    assert stranger.get(f"/svm/models/{curved}/file").status_code == 200
    assert stranger.delete(f"/svm/models/{curved}", headers={"Origin": "http://127.0.0.1:1"}).status_code == 403
    stranger.post("/svm/sign-out")
    assert stranger.get("/svm/models").status_code == 401
    prolonged = cookie.partition(";")[0].replace("=", "=9")
    assert stranger.get("/svm/models", headers={"Cookie": prolonged}).status_code == 401


@pytest.mark.parametrize("prefix", ["", "/svm"])
def test_addresses_carry_the_prefix_whether_or_not_the_proxy_strips_it(keyed, stranger, prefix):
    trained = keyed.client.post(f"{prefix}/train", json=TINY | {"wait": 200})
    assert trained.headers["location"] == f"/svm/models/{trained.json()['id']}"
    assert keyed.client.get(f"{prefix}/models/?limit=1").headers["location"] == "/svm/models?limit=1"
    assert 'href="../console/static/base.css"' in keyed.client.get(f"{prefix}/console/models").text
    assert stranger.get("/svm").headers["location"] == "/svm/"
    assert 'url: "openapi.json"' in stranger.get(f"{prefix}/docs").text  # Relative, so under any prefix.
    document = stranger.get(f"{prefix}/openapi.json").json()
    assert document["servers"] == [{"url": "/svm"}]
    assert document["components"]["securitySchemes"]["key"]["scheme"] == "bearer"


@contextmanager
def half_sent(server, path, n_bytes):
    """A request whose body the server has asked for, and its connection."""
    with closing(socket.create_connection(("127.0.0.1", httpx.URL(server.url).port), timeout=60)) as connection:
        head = f"POST {path} HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {API_KEY}\r\n"
        connection.sendall(f"{head}Expect: 100-continue\r\nContent-Length: {n_bytes}\r\n\r\n".encode())
        assert b"100 Continue" in connection.recv(100)
        yield connection


def answer_on(connection):
    (response := HTTPResponse(connection)).begin()
    return response.status, json.load(response)


def test_a_stalled_upload_keeps_out_large_bodies_only_and_not_for_long(keyed, curved):
    small = json.dumps({"model_id": curved, "features": ROW}).encode()
    large = small + b" " * 2**21
    with half_sent(keyed, "/train", 2**21) as stalled:
        for body in large, iter([large[:100], large[100:]]):
            refused = keyed.client.post("/predict", content=body)
            assert problem_detail(refused, 429, "too_many_uploads")
            assert int(refused.headers["retry-after"]) > 0
        for body in small, iter([small]):
            assert keyed.client.post("/predict", content=body).status_code == 200
        status, problem = answer_on(stalled)
        assert (status, problem["code"]) == (408, "upload_stalled")
    with half_sent(keyed, "/train", 2**21):
        pass
    eventually(lambda: keyed.client.post("/predict", content=large).status_code == 200)
    assert keyed.client.post("/predict", content=large).status_code == 200


def test_metrics_count_by_template_and_take_no_label_from_a_request(keyed, curved):
    client = keyed.client
    before = samples(client, "svm_http_requests_total")
    for number in range(3):
        predict(client, curved, ROW)
        client.get(f"/models/absent-{number}")
        client.request("PURGE", f"/absent-{number}")
    after = samples(client, "svm_http_requests_total")
    assert {labels: n - before.get(labels, 0) for labels, n in after.items() if n != before.get(labels)} == {
        ("POST", "/predict", "200"): 3,
        ("GET", "/models/{id}", "404"): 3,
        ("other", "unmatched", "404"): 3,
        ("GET", "/metrics", "200"): 1,
    }
    timed = samples(client, "svm_http_request_duration_seconds_count")["POST", "/predict"]
    assert timed == sum(n for labels, n in after.items() if labels[:2] == ("POST", "/predict"))
    n_ready = len(client.get("/models").json()["items"])
    assert samples(client, "svm_models") == {("queued",): 0, ("training",): 0, ("ready",): n_ready, ("failed",): 0}
    eventually(lambda: samples(client, "svm_jobs_total")["ready",] == n_ready, 10)


def test_the_log_has_request_ids_and_nothing_that_a_user_sent(keyed, curved):
    client = keyed.client
    quiet = client.post("/predict", json={"model_id": curved, "features": ROW}).headers["x-request-id"]
    odd = client.get("/private-path", headers={"X-Request-Id": 'private "id"'}).headers["x-request-id"]
    client.post("/train?target=private-column", content=b"private-cell,b\n1,2\n")
    own = client.get("/models/private-alias?wait=private", headers={"X-Request-Id": "trace-1"})
    assert own.headers["x-request-id"] == "trace-1"

    eventually(lambda: "trace-1" in keyed.log.read_text())
    entries = {entry.get("request_id"): entry for entry in log_entries(keyed)}
    assert [entries["trace-1"][name] for name in ("route", "status", "code")] == [
        "/models/{id}",
        422,
        "invalid_setting",
    ]
    assert (odd in entries, quiet in entries) == (True, False)
    assert "private" not in keyed.log.read_text()


def test_the_log_has_the_code_of_a_training_that_failed(keyed):
    hopeless = {"features": [[0], [0], [1], [1]], "labels": ["a", "b"] * 2, "C": "inf", "wait": 200}
    keyed.client.post("/train", json=hopeless, headers={"X-Request-Id": "trace-2"})
    [entry] = eventually(lambda: [entry for entry in log_entries(keyed) if entry.get("request_id") == "trace-2"])
    assert entry["code"] == "not_separable"


def test_the_manual_is_true(keyed):
    [script] = re.findall(r"```sh\n(.*?)```", (DOCS / "access.md").read_text(), re.DOTALL)
    script = f"SVM_API_KEY={API_KEY}; " + script.replace("localhost:8000", f"--noproxy '*' {keyed.url}")
    assert "items" in json.loads(subprocess.check_output(script, shell=True))
    listed = re.findall(r"^\| `(svm_\w+)`", (DOCS / "monitoring.md").read_text(), re.MULTILINE)
    assert listed == re.findall(r"^# TYPE (\w+)", keyed.client.get("/metrics").text, re.MULTILINE)


@pytest.mark.slow
def test_beyond_loopback_the_first_start_makes_a_key_and_later_ones_keep_it(tmp_path):
    file, keys = tmp_path / "data" / "api-key", set()
    for _ in range(2):
        with serve(file.parent, flags=["--host", "0.0.0.0"], wait_until_ready=False) as server:
            keys.add(key := file.read_text().strip())
            assert server.client.get("/models").status_code == 401
            assert server.client.get("/models", headers=bearer(key)).status_code == 200
            assert (str(file) in server.log.read_text(), key in server.log.read_text()) == (True, False)
    assert len(keys) == 1
    assert [stat.S_IMODE(path.stat().st_mode) for path in (file, file.parent)] == [0o600, 0o700]


@pytest.mark.slow
def test_without_auth_hosts_and_origins_are_still_checked(tmp_path):
    settings = {"SVM_LISTEN_HOST": "0.0.0.0", "SVM_AUTH": "off", "SVM_ALLOWED_HOSTS": "svm.test, *.inner.test, 10.*"}
    with serve(tmp_path, env=settings, wait_until_ready=False) as server:
        for headers, status in (
            ({}, 200),
            ({"Host": "svm.test:8000"}, 200),
            ({"Host": "a.inner.test"}, 200),
            ({"Origin": "https://svm.test"}, 200),  # Through a proxy that rewrites Host.
            ({"Origin": "https://svm.test:3000"}, 403),
            ({"Host": "other.test"}, 403),
            ({"Host": "10.1.2.3"}, 200),
            ({"Host": "10.other.test"}, 403),
        ):
            assert server.client.get("/models", headers=headers).status_code == status, headers
    assert not (tmp_path / "api-key").exists()


@pytest.mark.slow
def test_a_key_that_is_set_is_required_on_loopback_too(tmp_path):
    with serve(tmp_path, env={"SVM_API_KEY": API_KEY}, wait_until_ready=False) as server:
        assert server.client.get("/models").status_code == 401
        assert server.client.get("/models", headers=bearer(API_KEY)).status_code == 200
