import shutil

import pytest

from service.errors import CannotStart, ModelNotFound
from service.jobs import recovery
from service.storage.catalogue.records import JobRequest
from tests.back_ends import EVERY_MIX

pytestmark = pytest.mark.back_ends(*EVERY_MIX)


def claimed_job(store):
    store.enqueue(b"rows", JobRequest())
    return store.catalogue.claim(store.membership.own_id)


@pytest.fixture
def file_names(storage, tmp_path):
    return lambda: set(storage.stored(tmp_path))


def leave_unrecorded(store, name, save, *contents):
    """As a server does that stops between writing a file and recording it."""
    store.backends.intent_log.add(name, store.membership.own_id)
    save(name, *contents)


def test_each_job_is_claimed_once_and_oldest_first(open_store):
    first, second = open_store(), open_store()
    queued = [first.enqueue(b"rows", JobRequest())[0] for _ in range(2)]
    assert [store.catalogue.claim(store.membership.own_id).model_id for store in (second, first)] == queued
    assert first.catalogue.claim(first.membership.own_id) is None


def test_a_model_deleted_as_it_finishes_leaves_nothing(open_store, file_names):
    store = open_store()
    job = claimed_job(store)
    store.delete(job.model_id)

    assert not store.catalogue.report(job, 0.5)
    store.finish(job, b"model", {}, b"for plots")

    assert file_names() == set()
    with pytest.raises(ModelNotFound):
        store.catalogue.get(job.model_id)


def test_a_former_owner_cannot_overwrite_the_result(open_store, file_names):
    former, heir = open_store(), open_store()
    stale = claimed_job(former)
    former.membership.leave()
    recovery.recover_from_dead_servers(heir)

    heir.finish(heir.catalogue.claim(heir.membership.own_id), b"the heir's", {})
    former.finish(stale, b"too late", {})

    assert heir.paths(stale.model_id)[0].read_bytes() == b"the heir's"
    assert {heir.catalogue.locate(stale.model_id).file} == file_names()


def test_a_job_that_outlives_server_after_server_fails_in_the_end(open_store, file_names):
    survivor = open_store()
    model_id, _ = survivor.enqueue(b"rows", JobRequest())
    for _ in range(recovery.ATTEMPTS_WHEN_SERVER_DIES):
        assert survivor.catalogue.claim("a dead server").model_id == model_id
        recovery.recover_from_dead_servers(survivor)

    assert survivor.catalogue.get(model_id).error.code == "process_died"
    assert file_names() == set()


def test_an_orderly_stop_costs_a_job_no_attempt(open_store):
    store = open_store()
    job = claimed_job(store)
    recovery.hand_back_own_jobs(store)
    assert store.catalogue.claim(store.membership.own_id) == job


def test_the_sweep_takes_only_what_a_dead_server_left_unrecorded(open_store, tmp_path, storage, file_names):
    dead, alive, sweeper = open_store(), open_store(), open_store()
    dead.finish(claimed_job(dead), b"model", {}, b"for plots")
    dead.enqueue(b"rows", JobRequest())
    leave_unrecorded(alive, alive.files.name_upload("a" * 32, b""), alive.files.save_upload, b"about to be recorded")
    storage.overwrite(tmp_path, "models/notes.txt", b"not ours")
    kept = file_names()
    leave_unrecorded(dead, dead.files.name_upload("b" * 32, b""), dead.files.save_upload, b"never recorded")
    leave_unrecorded(dead, dead.files.name_model("c" * 32), dead.files.save_model, b"never recorded", b"nor this")
    (partial := dead.files.path(dead.files.name_model("d" * 32) + ".partial")).touch()
    dead.close()

    sweeper.sweep()

    assert len(kept) == 5
    assert file_names() == kept
    assert not partial.exists()


def test_a_late_attempt_cannot_harm_the_next_one_of_the_same_server(open_store, file_names):
    store = open_store()
    store.requeue(late := claimed_job(store), count_attempt=True)
    assert store.finish(job := store.claim(), b"the second", {})

    assert not store.finish(late, b"the first", {})
    assert store.finish(job, b"the second", {})  # As after a commit whose answer was lost.

    assert store.paths(job.model_id)[0].read_bytes() == b"the second"
    assert len(file_names()) == 1


@pytest.mark.back_ends
def test_models_are_not_swept_away_for_want_of_a_catalogue(open_store, tmp_path):
    store = open_store()
    store.finish(claimed_job(store), b"model", {})
    store.close()
    (tmp_path / "catalogue.sqlite").unlink()
    with pytest.raises(CannotStart, match=r"Restore"):
        open_store()


@pytest.mark.back_ends
def test_a_broken_catalogue_is_named_at_the_start(open_store, tmp_path):
    (tmp_path / "catalogue.sqlite").write_text("not a database" * 100)
    with pytest.raises(CannotStart, match="not a database"):
        open_store()


@pytest.mark.back_ends
@pytest.mark.parametrize("transfer", [shutil.move, shutil.copytree])
def test_a_data_folder_that_is_moved_or_restored_goes_on_deleting(open_store, tmp_path, transfer):
    store = open_store(data_dir=tmp_path / "old")
    made = store.adopt(b"model", {}, {}, None)
    store.close()

    store = open_store(data_dir=transfer(tmp_path / "old", tmp_path / "new"))
    store.delete(made)

    assert not list(tmp_path.glob("new/models/*"))
    assert store.troubles() == {}
