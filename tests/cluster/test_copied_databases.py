"""A copy of the catalogue removes none of the original's files, and a restored backup does its work."""

import shutil
import time
from contextlib import closing

import pytest

from service.jobs import recovery
from service.storage.catalogue.records import JobRequest
from tests.cluster.services import Postgres, query
from tests.cluster.test_postgres import END_OTHERS

pytestmark = pytest.mark.cluster


@pytest.fixture(scope="module", params=["postgres+s3", "postgres", "s3"])
def back_end(request):
    return request.param


@pytest.fixture(autouse=True)
def check_every_time(monkeypatch):
    monkeypatch.setattr("service.storage.ownership.CHECK_SECONDS", 0)


@pytest.fixture
def copy_catalogue(storage, postgres, tmp_path, tmp_path_factory):
    """Returns the settings of a server on the copy."""

    def copy():
        if storage.database_url:
            query(storage.database_url, END_OTHERS)
            return {"database_url": postgres.new_database(storage.database_url)}
        return {"data_dir": shutil.copytree(tmp_path, tmp_path_factory.mktemp("copy"), dirs_exist_ok=True)}

    return copy


def tidy(store):
    recovery.recover_from_dead_servers(store)
    store.sweep()


def adopt(store):
    return store.adopt(b"model", {}, {}, None)


def test_a_copy_removes_only_what_it_stored_itself(open_store, copy_catalogue, storage, tmp_path):
    with closing(open_store()) as original:
        shared = adopt(original)
        original.enqueue(b"rows", JobRequest())
    on_the_copy = copy_catalogue()
    with closing(open_store()) as original:
        adopt(original)
    needed = storage.stored(tmp_path)

    with closing(open_store(**on_the_copy)) as copy:
        tidy(copy)
        assert copy.troubles() == {}
        copy.finish(job := copy.claim(), b"trained again", {}, b"for plots")
        copy.delete(shared)
        assert "another copy of the database" in copy.troubles()["store"]
    tidy(original := open_store())
    copy = open_store(**on_the_copy)
    assert copy.paths(job.model_id)[0].read_bytes() == b"trained again"
    copy.delete(job.model_id)
    tidy(copy)

    assert storage.stored(tmp_path) == needed
    assert not copy.sweeper.is_due(copy.membership.poll())
    original.delete(shared)
    assert len(storage.stored(tmp_path)) == len(needed) - 1


def test_a_backup_that_is_given_the_files_removes_what_it_had_deleted(open_store, copy_catalogue, storage, tmp_path):
    with closing(open_store()) as original:
        deleted, kept = adopt(original), adopt(original)
    restored = open_store(**copy_catalogue())
    restored.delete(deleted)

    storage.overwrite(tmp_path, "catalogue.owner", None)
    recovery.recover_from_dead_servers(restored)

    assert restored.troubles() == {}
    open_store().delete(kept)  # The original is now the guest.
    assert storage.stored(tmp_path) == [restored.catalogue.locate(kept).file]


def test_a_backup_with_a_copy_of_the_files_owns_that_copy(
    open_store, copy_catalogue, storage, tmp_path, tmp_path_factory
):
    with closing(open_store()) as original:
        made = adopt(original)
    settings, folder = copy_catalogue(), tmp_path_factory.mktemp("restored")
    if storage.storage_url:
        settings["storage_url"] = storage.seaweed.copy(storage.storage_url)
    else:
        settings["data_dir"] = shutil.copytree(tmp_path, folder, dirs_exist_ok=True)

    open_store(**settings).delete(made)

    assert type(storage)(None, settings.get("storage_url"), storage.seaweed).stored(folder) == []
    assert len(storage.stored(tmp_path)) == 1


def test_a_running_copy_takes_no_files_that_are_rewritten_in_place(open_store, copy_catalogue, storage, tmp_path):
    with closing(open_store()) as original:
        shared, origin = adopt(original), original.files.read_marker()
    copy = open_store(**copy_catalogue())
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("service.storage.files.local.LATE_WRITE_SECONDS", 0)
        time.sleep(1.1)  # A store tells times by the second.
        copy.files.write_marker(origin.text)
        copy.delete(shared)
    assert len(storage.stored(tmp_path)) == 1


@pytest.mark.parametrize("back_end", ["postgres+s3"], indirect=True)
class TestOnPostgres:
    def test_a_backup_replaces_a_database_that_was_dropped(
        self, open_store, copy_catalogue, storage, postgres, tmp_path
    ):
        with closing(open_store()) as original:
            made = adopt(original)
        settings = copy_catalogue()
        query(postgres.url("postgres"), f"DROP DATABASE {storage.database_url.rpartition('/')[2]} WITH (FORCE)")
        open_store(**settings).delete(made)
        assert storage.stored(tmp_path) == []

    def test_replicas_may_reach_one_database_by_several_addresses(self, open_store, storage, pgbouncer, tmp_path):
        open_store(database_url=pgbouncer.before(storage.database_url)).delete(adopt(open_store()))
        assert storage.stored(tmp_path) == []

    def test_a_copy_of_the_disk_is_a_guest_even_at_the_same_address(self, open_store, storage, tmp_path, monkeypatch):
        monkeypatch.setattr("service.storage.ownership.TENURE_SECONDS", 0)
        with closing(Postgres()) as first, closing(Postgres()) as clone:
            first.set_up()
            with closing(open_store(database_url=first.url("postgres"))) as original:
                made = [adopt(original) for _ in range(3)]
            clone.set_up(standby_of=first)
            clone.promote()
            with closing(open_store(database_url=clone.url("postgres"))) as elsewhere:
                elsewhere.delete(made[0])
            assert len(storage.stored(tmp_path)) == 3

            first.kill()
            first.start()
            with closing(open_store(database_url=first.url("postgres"))) as restarted:
                restarted.delete(made[1])
            assert len(storage.stored(tmp_path)) == 2

            first.kill()
            clone.kill()
            clone.command[clone.command.index(str(clone.port))], clone.port = str(first.port), first.port
            clone.start()
            open_store(database_url=first.url("postgres")).delete(made[2])
            assert len(storage.stored(tmp_path)) == 2

    def test_a_write_of_the_id_that_lands_late_gives_a_copy_nothing(
        self, open_store, copy_catalogue, storage, tmp_path
    ):
        with closing(open_store()) as original:
            shared, marker = adopt(original), original.files.read_marker()
        time.sleep(1.1)
        storage.overwrite(tmp_path, "catalogue.id", marker.text.encode())
        open_store(**copy_catalogue()).delete(shared)
        assert len(storage.stored(tmp_path)) == 1

    @pytest.mark.parametrize("original_runs", [True, False])
    def test_a_fresh_clone_at_the_same_address_waits_for_the_original_to_object(
        self, open_store, storage, tmp_path, monkeypatch, original_runs
    ):
        """As in two networks that both call their database `db`."""
        monkeypatch.setattr("service.storage.catalogue.postgres._addresses", lambda options: ("db:5432",))
        with closing(Postgres()) as first, closing(Postgres()) as second:
            first.set_up()
            original = open_store(database_url=first.url("postgres"))
            shared = adopt(original)
            second.set_up(standby_of=first)
            second.promote()
            monkeypatch.setattr("service.storage.ownership.CHECK_SECONDS", 1)
            clone = open_store(database_url=second.url("postgres"))
            monkeypatch.setattr("service.storage.ownership.CHECK_SECONDS", 0)

            clone.delete(shared)
            assert len(storage.stored(tmp_path)) == 1
            if original_runs:
                tidy(original)
            time.sleep(3.1)
            tidy(clone)

            assert len(storage.stored(tmp_path)) == original_runs
            if original_runs:
                original.delete(shared)
                assert storage.stored(tmp_path) == []
