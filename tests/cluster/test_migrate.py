"""`svm migrate`. `tests/integration/test_stored_folders.py` also serves the committed folders after it."""

import os
import subprocess
from contextlib import closing

import pytest

from service.errors import CannotStart, ProcessDied
from service.forms import DataFile, Form
from service.settings import Settings
from service.storage.catalogue.records import JobRequest, Retry
from service.storage.files.local import load_upload
from service.storage.migrate import move, read_source
from service.storage.store import Store
from tests.back_ends import EVERY_MIX
from tests.integration.server import SVM
from tests.service.test_store import claimed_job

pytestmark = pytest.mark.cluster


@pytest.fixture(scope="module")
def back_end():
    return "postgres+s3"


def fill(store):
    """Jobs of every status, among them one that a deleted model has taken an alias from, and one that comes after."""
    store.finish(claimed_job(store), b"first", {"n_rows": 4, "b": [0.5] * 9000}, b"for plots", "live")
    store.fail(claimed_job(store), ProcessDied("no"))
    claimed_job(store)
    deleted = store.adopt(b"deleted", {}, {}, "live")
    with store.files.new_upload_folder() as folder:
        (folder / "file").write_bytes(b"a file")
        order = JobRequest(tags={"z": "a\0", "a": 1}, retry=Retry("key", "rows"))
        store.enqueue(Form([("C", "2")], DataFile(folder / "file", "rows.csv")), order)
    store.put_alias("live", store.adopt(b"second", {}, {}, "next"))
    store.delete(deleted)


def contents(store):
    models = store.catalogue.page(None, (), None, 100).items
    aliases = [store.aliases.get(alias.alias) for alias in store.aliases.page(None, 100).items]
    files = [[path and path.read_bytes() for path in store.paths(one.id)] for one in models if one.status == "ready"]
    return [store.catalogue.whole_json(one).replace(b'"training"', b'"queued"') for one in models], aliases, files


def snapshot(folder):
    return {path: (path.stat().st_mtime_ns, path.is_file() and path.read_bytes()) for path in folder.rglob("*")}


def migrate(storage, *arguments):
    return subprocess.run([SVM, "migrate", *arguments], env=os.environ | storage.env, capture_output=True, text=True)


@pytest.fixture
def source(tmp_path_factory):
    with closing(Store(Settings(data_dir=(folder := tmp_path_factory.mktemp("source"))))) as store:
        fill(store)
        return folder, contents(store)


@pytest.mark.parametrize("mix", EVERY_MIX)
def test_everything_arrives_and_the_source_is_untouched(source, new_storage, mix, tmp_path):
    (folder, expected), storage = source, new_storage(mix)
    before = snapshot(folder)

    result = migrate(storage, folder, "--data-dir", tmp_path)

    assert (result.stdout, result.stderr) == ("Copied models: 3. Unfinished jobs: 2. Aliases: 2.\n", "")
    assert snapshot(folder) == before
    with closing(
        Store(Settings(data_dir=tmp_path, database_url=storage.database_url, storage_url=storage.storage_url))
    ) as store:
        assert contents(store) == expected
        outranked, later = store.claim(), store.claim()
        assert store.enqueue(b"rows", JobRequest(retry=Retry("key", "rows"))) == (later.model_id, False)
        assert [one.id for one in store.catalogue.page(None, ["z:a\0"], None, 9).items] == [later.model_id]
        with store.files.local_upload(later.upload) as upload:
            form = load_upload(upload)
            assert (form.fields, form.file.name, form.file.path.read_bytes()) == ([["C", "2"]], "rows.csv", b"a file")
        for job, takes_it in ((outranked, False), (later, True)):
            store.finish(job, b"model", {}, alias="live")
            assert (store.catalogue.get("live").id == job.model_id) == takes_it


def test_a_folder_whose_files_are_in_a_bucket_moves_too(open_store, seaweed, tmp_path):
    with closing(Store(Settings(data_dir=tmp_path / "old", storage_url=seaweed.new_prefix()))) as old:
        fill(old)
        expected = contents(old)
    move(read_source(tmp_path / "old"), target := open_store())
    assert contents(target) == expected


@pytest.mark.parametrize("how", ["interrupted", "killed"])
def test_a_run_that_is_cut_short_shows_nothing_and_the_next_completes(
    source, open_store, storage, tmp_path, monkeypatch, how
):
    def three_and_no_more(models):
        yield from models[:3]
        raise KeyboardInterrupt

    first, second = open_store(), open_store()
    if how == "killed":
        monkeypatch.setattr(first.sweeper, "tidy", lambda *_: None)
    with pytest.raises(KeyboardInterrupt):
        move(read_source(source[0]), first, three_and_no_more)
    first.close()
    assert contents(second) == ([], [], [])

    assert migrate(storage, source[0]).returncode == 0

    assert contents(second) == source[1]
    assert len(storage.stored(tmp_path)) == 5


def test_running_it_again_undoes_nothing_and_the_clusters_own_aliases_stay(source, open_store, storage):
    store = open_store()
    own = store.adopt(b"its own", {}, {}, "next")
    assert "'next' was left as it is" in migrate(storage, source[0]).stderr
    moved = store.catalogue.get("live").id
    store.delete_alias("live")
    store.delete(moved)
    before = contents(store)

    assert "Copied models: 0." in migrate(storage, source[0]).stdout

    assert contents(store) == before
    assert store.catalogue.get("next").id == own


def test_an_alias_never_arrives_for_a_model_that_is_not_ready_there(source, open_store):
    store = open_store()
    move(read_source(source[0]), store)
    with closing(Store(Settings(data_dir=source[0]))) as folder:
        folder.finish(folder.claim(), b"trained in the folder since", {}, alias="late")

    [note] = move(read_source(source[0]), store).notes

    assert "'late' was left" in note
    assert [alias.alias for alias in store.aliases.page(None, 9).items] == ["live", "next"]


@pytest.mark.parametrize("suffix", ["svm", "plots"])
def test_a_damaged_file_stops_the_move(source, open_store, storage, tmp_path, suffix):
    (file := max(source[0].glob(f"models/*.{suffix}"), key=os.path.getmtime)).write_bytes(b"torn")
    with pytest.raises(CannotStart, match=f"{file.name}.*not the file that was stored"):
        move(read_source(source[0]), store := open_store())
    assert (contents(store), storage.stored(tmp_path)) == (([], [], []), [])


def test_what_cannot_work_is_refused_in_a_line(source, storage, new_storage, postgres, tmp_path):
    def refusal(storage, *arguments):
        result = migrate(storage, *arguments)
        assert (result.returncode, result.stderr.count("\n")) == (1, 1), result.stderr
        return result.stderr

    folder = source[0]
    assert "Set SVM_DATABASE_URL" in refusal(new_storage("folder"), folder)
    assert "outside" in refusal(new_storage("postgres"), folder, "--data-dir", folder)
    assert "no catalogue.sqlite" in refusal(storage, tmp_path)
    with closing(Store(Settings(data_dir=folder))):
        assert "Stop it first" in refusal(storage, folder)
    with postgres.killed():
        assert "SVM_DATABASE_URL is unavailable" in refusal(storage, folder)
