"""What is repeated, and what never is, through a proxy that fails."""

import io
import socket
import time
from email.utils import formatdate
from types import SimpleNamespace

import httpx
import pytest

from svm_client import ConnectionFailed, InvalidData, ServerBusy, ServerError, SvmError, TimedOut
from tests.client.conftest import connect
from tests.client.proxy import CUT_ANSWER, LOSE_ANSWER, STALL, refusal


@pytest.fixture(autouse=True)
def pauses(monkeypatch):
    """Noted, and not taken."""
    noted = []
    monkeypatch.setattr("svm_client.connection.time", SimpleNamespace(sleep=noted.append, time=time.time))
    return noted


@pytest.fixture
def flaky(proxy):
    with connect(proxy.url) as client:
        yield client


@pytest.mark.parametrize(
    "form", [lambda frame: frame, lambda frame: frame.to_dict("records"), lambda frame: io.StringIO(frame.to_csv())]
)
def test_a_training_is_sent_again_whole_and_makes_one_model(client, proxy, flaky, fruit, form):
    before = len(client.models())
    proxy.faults += [LOSE_ANSWER, refusal(502), CUT_ANSWER, refusal(429, "queue_full")]
    assert flaky.train(form(fruit), "fruit").n_rows == 60
    keys = [headers["Idempotency-Key"] for _, path, headers in proxy.seen if path == "/train"]
    assert (len(keys), len(set(keys)), len(client.models())) == (5, 1, before + 1)


def test_a_training_in_doubt_gives_the_key_that_finds_its_model(client, proxy, fruit):
    proxy.faults += [STALL]
    with connect(proxy.url, timeout=0.3, retries=0) as hasty, pytest.raises(TimedOut) as late:
        hasty.train(fruit, "fruit", tags={"in doubt": 1})
    info = client.train(fruit, "fruit", tags={"in doubt": 1}, idempotency_key=late.value.idempotency_key)
    assert [each.id for each in client.models(tag="in doubt")] == [info.id]


def test_a_wait_outlasts_an_outage(client, proxy, fruit):
    info = client.train(fruit, "fruit")
    proxy.faults += [httpx.Response(202, json=info | {"status": "queued"})]
    proxy.faults += [LOSE_ANSWER, refusal(503, "not_serving")] * 2
    with connect(proxy.url, retries=1) as patient:
        assert patient.train(fruit, "fruit") == info
    assert not proxy.faults


def test_pauses_grow_and_are_as_long_as_the_server_asks(proxy, flaky, model, pauses):
    later = formatdate(time.time() + 60, usegmt=True)
    proxy.faults += [LOSE_ANSWER, refusal(504), refusal(503, "not_serving", "7"), refusal(429, "queue_full", later)]
    assert flaky.predict(model, [[100, 5]]) == ["=lime"]
    assert pauses[0] < pauses[1] < pauses[2] == 7 < pauses[3] <= 60


def test_retries_end_with_the_last_error(proxy, flaky):
    proxy.faults += [refusal(503, "not_serving")] * 4 + [refusal(502), None]
    with pytest.raises(ServerError, match="502 Bad Gateway") as failed:
        flaky.aliases()
    assert (failed.value.code, len(proxy.seen)) == ("unexpected_answer", 5)


@pytest.mark.parametrize(
    ("fault", "kind"),
    [
        (refusal(422, "invalid_data"), InvalidData),
        (refusal(500, "internal_error"), ServerError),
        (refusal(503, "out_of_memory", "2"), ServerBusy),
        (refusal(429, "newer_code", "86400"), ServerBusy),
        (refusal(200), SvmError),
    ],
)
def test_what_would_fail_again_is_not_repeated(proxy, flaky, model, fault, kind):
    proxy.faults += [fault]
    with pytest.raises(kind) as failed:
        flaky.predict(model, [[100, 5]])
    assert (failed.value.status, len(proxy.seen)) == (fault.status_code, 1)


def test_a_change_that_may_have_been_made_is_never_repeated(client, proxy, flaky, model, tmp_path):
    path = client.download(model, tmp_path)
    for change in (
        lambda: flaky.import_model(path, alias="once"),
        lambda: flaky.set_alias("twice", "once"),
        lambda: flaky.delete_alias("twice"),
        lambda: flaky.delete("absent"),
    ):
        for fault in LOSE_ANSWER, refusal(504), refusal(503, "storage_failed"):
            proxy.faults[:], proxy.seen[:] = [fault], []
            with pytest.raises(SvmError):
                change()
            assert len(proxy.seen) == 1
    proxy.faults += [refusal(503, "not_serving"), refusal(429, "too_many_uploads")]
    assert flaky.import_model(path).w == model.w


def test_a_download_that_breaks_off_starts_again_or_leaves_nothing(server, proxy, flaky, model, tmp_path):
    proxy.faults += [CUT_ANSWER] * 6
    with pytest.raises(ConnectionFailed):
        flaky.download(model, tmp_path / "model.svm")
    assert not list(tmp_path.iterdir())
    path = flaky.download(model, tmp_path / "model.svm")
    assert path.read_bytes() == server.client.get(f"/models/{model.id}/file").content


def test_any_call_is_repeated_while_nothing_listens(pauses):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{closed.getsockname()[1]}"
        with connect(address) as client, pytest.raises(ConnectionFailed, match=address):
            client.delete("any")
    assert len(pauses) == 4
