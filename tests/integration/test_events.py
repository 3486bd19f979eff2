"""A stream of progress, read as a browser's EventSource reads it."""

import json

from tests.integration.helpers import TINY, endless_job, submit, train

AS_A_BROWSER = {"Accept": "text/event-stream"}


def events_of(response):
    fields = {}
    for line in response.iter_lines():
        if line:
            name, _, value = line.partition(": ")
            fields[name] = value
        else:
            yield fields
            fields = {}


def test_a_finished_stream_answers_a_reconnect_with_204(client):
    path = f"/models/{train(client, TINY)['id']}/events"
    (event,) = events_of(client.get(path, headers=AS_A_BROWSER))
    assert json.loads(event["data"])["status"] == "ready"

    again = client.get(path, headers={"Last-Event-ID": event["id"]})

    assert (again.status_code, again.content) == (204, b"")


def test_a_stream_that_is_cut_short_resumes_until_its_end_has_been_seen(client):
    model_id = submit(client, endless_job())
    path = f"/models/{model_id}/events"
    with client.stream("GET", path, headers=AS_A_BROWSER) as response:
        assert "id" not in next(events_of(response))
    with client.stream("GET", path, headers=AS_A_BROWSER) as response:
        client.delete(f"/models/{model_id}")
        *_, last = events_of(response)
    assert json.loads(last["data"])["status"] == "failed"
    assert client.get(path, headers={"Last-Event-ID": last["id"]}).status_code == 204


def test_a_script_that_does_not_name_the_protocol_gets_only_data_lines(client):
    text = client.get(f"/models/{train(client, TINY)['id']}/events").text
    assert json.loads(text.removeprefix("data: "))["status"] == "ready"
