"""Model files given at the start, with and without a data folder to write to."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import orjson
import pytest

from service.errors import CannotStart, ModelNotFound
from service.schemas import TRAIN_EXAMPLE
from service.storage.files.local import checksum
from service.work.training import read_training
from svm_core.formats import native
from tests.back_ends import EVERY_MIX

pytestmark = pytest.mark.back_ends(*EVERY_MIX)


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    paths = [tmp_path_factory.mktemp("given") / "model.svm" for _ in range(2)]
    for path, C in zip(paths, (1, 2), strict=True):
        path.write_bytes(native.dumps(read_training(orjson.dumps(TRAIN_EXAMPLE | {"C": C})).run()))
    return paths


def listed(store, limit=100):
    page = store.catalogue.page(None, (), None, limit)
    items = page.items
    while page.next:
        page = store.catalogue.page(None, (), int(page.next), limit)
        items += page.items
    return [(model.id, model.aliases) for model in items]


def test_servers_that_start_together_or_again_store_a_file_once(open_store, files, tmp_path, storage):
    given = {"live": files[0], "twin": files[0]}
    with ThreadPoolExecutor(4) as threads:
        list(threads.map(lambda _: open_store(given), range(4)))
    store = open_store(given)

    assert listed(store) == [(model_id := checksum(files[0].read_bytes())[:32], ["live", "twin"])]
    assert (store.paths(model_id)[0].read_bytes(), len(storage.stored(tmp_path))) == (files[0].read_bytes(), 1)
    assert [move.by for move in store.aliases.get("live").history] == ["start"]


def test_a_new_file_moves_the_alias_but_a_restart_does_not_undo_a_rollback(open_store, files, caplog):
    old = open_store({"live": files[0]}).catalogue.get("live").id
    store = open_store({"live": files[1]})
    assert store.catalogue.get("live").params["C"] == 2

    store.put_alias("live", old)

    assert open_store({"live": files[1]}).catalogue.get("live").id == old
    assert f"stays at model {old}" in caplog.text


@pytest.mark.back_ends
def test_a_read_only_store_shows_its_files_over_a_folder_that_another_server_changes(open_store, files):
    writer = open_store({"both": files[1]})
    both, hidden = writer.catalogue.get("both").id, writer.adopt(b"model", {}, {"team": "ads"}, "live")
    reader = open_store({"live": files[0], "both": files[1]}, read_only=True)
    given, revision = reader.catalogue.get("live").id, reader.revision()

    assert given == checksum(files[0].read_bytes())[:32]

    added = writer.adopt(b"model", {}, {}, "added")

    assert reader.revision() != revision
    assert listed(reader, limit=1) == [(both, ["both"]), (given, ["live"]), (added, ["added"]), (hidden, [])]
    assert [move.model_id for move in reader.aliases.get("live").history] == [given]
    assert [model.id for model in reader.catalogue.page(None, ["team:ads"], None, 9).items] == [hidden]
    assert reader.paths(given) == (files[0], None)
    with pytest.raises(ModelNotFound):
        writer.catalogue.get(given)


@pytest.mark.back_ends
def test_what_cannot_be_served_is_named_before_anything_is_written(open_store, files, tmp_path):
    for given, cause in (
        ({"live": tmp_path / "absent.svm"}, "absent.svm as 'live': No such file"),
        ({"live": Path(__file__)}, "not an svm-service model file"),
        ({"a/b": files[0]}, "1 to 64"),
    ):
        with pytest.raises(CannotStart, match=cause):
            open_store(given)
    with pytest.raises(CannotStart, match="nothing to serve"):
        open_store(read_only=True)
    assert not list(tmp_path.iterdir())
