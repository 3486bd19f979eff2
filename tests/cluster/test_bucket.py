"""A store that answers, and refuses some requests: SeaweedFS, behind a gateway with rules like those of AWS."""

import base64
import hashlib
import http.client
import os
import threading
from contextlib import closing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from service.errors import CannotStart
from service.jobs import recovery
from service.storage.catalogue.records import JobRequest
from service.storage.outages import Outage
from svm_core.errors import StorageFailed
from tests.cluster.services import BUCKET, aws_environment
from tests.integration.helpers import TINY, post, problem_detail, train
from tests.integration.server import serve
from tests.service.test_store import claimed_job

pytestmark = pytest.mark.cluster


class Forwarder(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def forward(self):
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if refusal := self.server.rule(self):
            status, content = refusal[0], f"<Error><Code>{refusal[1]}</Code></Error>".encode()
            headers = [("Content-Length", len(content))]
        else:
            with closing(http.client.HTTPConnection(self.server.behind)) as store:
                store.request(self.command, self.path, self.body, dict(self.headers))
                answer = store.getresponse()
                status, content = answer.status, answer.read()
                headers = [header for header in answer.getheaders() if header[0] != "Transfer-Encoding"]
                headers += [("Content-Length", len(content))] * answer.chunked
        self.send_response_only(status)
        for header in headers:
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(content)

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = forward


@pytest.fixture(scope="module")
def back_end():
    return "s3"


@pytest.fixture
def gateway(seaweed, monkeypatch):
    """Its `rule` takes a request, and gives the status and the code of a refusal, if any."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Forwarder) as server:
        server.behind, server.rule = seaweed.environment["AWS_ENDPOINT_URL"].removeprefix("http://"), lambda _: None
        server.environment = aws_environment(server.server_port)
        for name, value in server.environment.items():
            monkeypatch.setenv(name, value)
        threading.Thread(target=server.serve_forever, args=(0.05,)).start()
        yield server
        server.shutdown()


def refusing(method, part, *refusal):
    return lambda request: request.command == method and part in request.path and refusal


def test_a_refused_model_fails_its_job_frees_its_trainer_and_shows_in_health(gateway, storage, tmp_path):
    with serve(tmp_path, storage=storage, env=gateway.environment | {"SVM_TRAINERS": "1"}) as server:
        client = server.client
        for status, code in ((400, "EntityTooLarge"), (403, "AccessDenied")):
            gateway.rule = refusing("PUT", ".svm", status, code)
            assert code in problem_detail(post(client, "/train", TINY | {"wait": 20}), 503, "storage_failed")
            assert "fails to take files" in client.get("/health/ready").json()["problems"]["store"]
            assert storage.stored(tmp_path) == []

        gateway.rule = lambda _: None
        train(client, TINY)
        assert client.get("/health/ready").json() == {"status": "ok"}


@pytest.mark.parametrize("answer", [(500, "InternalError"), (503, "SlowDown"), (400, "RequestTimeout")])
def test_a_passing_failure_is_tried_again_but_not_for_ever(gateway, open_store, monkeypatch, answer):
    job = claimed_job(store := open_store())
    gateway.rule = refusing("PUT", ".svm", *answer)
    with pytest.raises(Outage):
        store.finish(job, b"model", {})
    assert "store" in store.troubles()

    monkeypatch.setattr("service.storage.store.STORING_SECONDS", 0)
    with pytest.raises(StorageFailed, match=answer[1]) as caught:
        store.finish(job, b"model", {})
    assert not isinstance(caught.value, Outage)


def test_a_refused_upload_fails_its_job_unless_everything_is_refused(gateway, open_store):
    job = claimed_job(store := open_store())
    for refused, is_outage in ((job.upload, False), ("/", True)):
        gateway.rule = refusing("GET", refused, 403, "AccessDenied")
        with pytest.raises(StorageFailed, match="AccessDenied") as caught, store.files.local_upload(job.upload):
            pass
        assert isinstance(caught.value, Outage) == is_outage


def test_refused_deletions_show_in_health_until_they_succeed(gateway, open_store, storage, tmp_path):
    store = open_store()
    gateway.rule = refusing("DELETE", "/", 403, "AccessDenied")
    store.delete(store.adopt(b"model", {}, {}, None))
    assert "fails to delete files" in store.troubles()["store"]
    gateway.rule = lambda _: None
    store.sweep()
    assert (store.troubles(), storage.stored(tmp_path)) == ({}, [])


def test_refused_deletions_are_logged_once_and_not_all_tried_in_each_sweep(
    gateway, open_store, storage, tmp_path, caplog
):
    def refuse(request):
        if request.command == "DELETE":
            tried.append(request.path)
            return 403, "AccessDenied"
        return None

    store, tried = open_store(), []
    made = [store.adopt(b"model", {}, {}, None) for _ in range(5)]
    gateway.rule = refuse
    for model_id in made:
        store.delete(model_id)
    tried.clear()
    store.sweep()
    assert len(tried) == 2  # One of its own, and one from the intent log.
    [complaint] = caplog.messages
    assert made[0] in complaint
    assert "AccessDenied" in complaint

    gateway.rule = lambda _: None
    store.sweep()
    assert storage.stored(tmp_path) == []


def test_every_put_has_a_digest_and_a_large_file_goes_in_parts(gateway, open_store):
    def as_with_object_lock(request):
        digest = base64.b64encode(hashlib.md5(request.body).digest()).decode()
        if request.command == "PUT" and request.headers["Content-MD5"] != digest:
            return 400, "InvalidRequest"
        return len(request.body) > 64 * 2**20 and (400, "EntityTooLarge")

    gateway.rule, store = as_with_object_lock, open_store(file_cache_bytes=0)
    store.enqueue(b"rows", JobRequest())
    found = store.catalogue.locate(store.adopt(content := os.urandom(65 * 2**20), {}, {}, None))
    assert store.files.read(found.file, found.checksum) == content


def test_no_parts_stay_after_a_refusal_or_a_death(gateway, open_store, storage, seaweed, monkeypatch):
    def unfinished():
        return seaweed.client.list_multipart_uploads(Bucket=BUCKET).get("Uploads", [])

    gateway.rule, store = refusing("PUT", "partNumber=2", 403, "AccessDenied"), open_store()
    monkeypatch.setattr("service.storage.files.s3.PART_BYTES", 4)
    with pytest.raises(StorageFailed, match="AccessDenied"):
        store.adopt(b"a model", {}, {}, None)
    assert unfinished() == []

    store.backends.intent_log.add(name := store.files.name_model("a" * 32), "a dead server")
    seaweed.client.create_multipart_upload(Bucket=BUCKET, Key=f"{storage.storage_url.rpartition('/')[2]}/{name}")
    assert len(unfinished()) == 1
    recovery.recover_from_dead_servers(store)
    assert unfinished() == []


def test_asking_for_a_side_file_fetches_nothing(gateway, open_store, storage, tmp_path):
    store = open_store(file_cache_bytes=0)
    store.finish(job := claimed_job(store), b"model", {}, b"for plots")
    gateway.rule = refusing("GET", "models/", 403, "AccessDenied")
    assert store.has_side_file(job.model_id)
    storage.overwrite(tmp_path, storage.stored(tmp_path)[0], None)
    assert not store.has_side_file(job.model_id)


@pytest.mark.parametrize(
    "endpoint",
    [
        "svm:hunter2@127.0.0.1:{}",
        "htp://svm:hunter2@127.0.0.1:{}",
        "http://svm:hunter2@127.0.0.1:{}x",
        "http://svm:hunter2@127.0.0.1 :{}",
        "http://svm:hunter2@[127.0.0.1:{}",
        "http://127.0.0.1:hunter2/x@127.0.0.1:{}",
        "http://127.0.0.1:{}/hunter2@127.0.0.1",
        "http://127.0.0.1:{}?password=hunter2",
    ],
)
def test_a_malformed_endpoint_is_named_without_its_password(gateway, open_store, monkeypatch, caplog, endpoint):
    monkeypatch.delenv("AWS_ENDPOINT_URL_S3")
    monkeypatch.setenv("AWS_ENDPOINT_URL", endpoint.format(gateway.server_port))
    with pytest.raises(CannotStart, match="AWS_ENDPOINT_URL is malformed") as refusal:
        open_store()
    assert "hunter" not in str(refusal.value) + caplog.text
