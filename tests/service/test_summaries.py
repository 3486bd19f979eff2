"""A record holds a short summary, and nothing of the whole one is lost."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from service.storage.catalogue import records as catalogue
from service.storage.catalogue import summaries
from service.storage.catalogue.records import JobRequest
from service.storage.catalogue.tables import large_fields

pytestmark = pytest.mark.back_ends("postgres")

LARGE = {"b": [0.5] * 9000, "n_rows": 7, "params": {"C": 1.0, "ignore": ["é\0"] * 9000}}

texts = st.builds(str.__mul__, st.sampled_from("aé\0"), st.integers(0, 9000))
mappings = st.dictionaries(texts, texts, max_size=4)


def whole(store, name):
    return json.loads(store.catalogue.whole_json(store.catalogue.get(name)))


def large_rows(store):
    with store.backends.database.transaction() as db:
        return db.execute(large_fields.select()).all()


@given(st.fixed_dictionaries({"classes": st.lists(texts), "params": mappings, "metrics": mappings}))
def test_any_summary_is_split_into_a_short_one_and_the_rest(summary):
    short, large = summaries.split(summary)
    kept = {name: short[name] for name in summary}
    assert kept | {name: json.loads(content) for name, content in large.items()} == summary
    assert len(json.dumps(kept, ensure_ascii=False).encode()) < 1.05 * summaries.MOST_SUMMARY_BYTES


def test_large_fields_follow_their_model_from_the_queue_to_its_deletion(open_store):
    store = open_store()
    model_id, _ = store.enqueue(b"rows", JobRequest({"time_limit": 5, "types": {"x" * 9000: "text"}}))
    queued = store.catalogue.get(model_id)
    assert queued.omitted == ["params.types"]
    assert whole(store, model_id)["params"]["types"] == {"x" * 9000: "text"}
    job = store.claim()
    assert job.time_limit == 5
    store.adopt(b"later", {}, {}, "live")

    store.finish(job, b"model", LARGE, alias="live")

    shown = json.loads(store.catalogue.whole_json(queued))
    assert shown | LARGE == shown
    assert (shown["status"], shown["warnings"][0]["code"]) == ("ready", "alias_taken")
    [listed] = store.catalogue.page("ready", (), 2, 9).items
    assert (listed.omitted, listed.params, listed.n_rows) == (["b", "params.ignore"], {"C": 1, "ignore": None}, 7)
    store.delete(model_id)
    assert large_rows(store) == []


def test_a_page_of_long_tags_ends_early_and_the_next_goes_on(open_store, monkeypatch):
    monkeypatch.setattr(catalogue, "MOST_PAGE_BYTES", 2500)
    store = open_store()
    made = [store.adopt(b"model", {}, {str(n): "x" * 1000 for n in range(count)}, None) for count in (1, 3, 1, 1)]
    pages = [store.catalogue.page(None, (), None, 9)]
    while pages[-1].next:
        pages.append(store.catalogue.page(None, (), int(pages[-1].next), 9))
    assert [[model.id for model in page.items] for page in pages] == [made[:1:-1], made[1:2], made[:1]]
