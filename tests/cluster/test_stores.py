"""What is particular to a catalogue in PostgreSQL and to files in a bucket, without a server."""

import asyncio
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import orjson
import pytest

from service.errors import CannotStart
from service.jobs import recovery, runner
from service.schemas import TRAIN_EXAMPLE
from service.settings import Settings
from service.storage.catalogue.postgres import IDLE_SECONDS
from service.storage.catalogue.records import JobRequest
from service.storage.files.bucket import BucketFiles
from service.storage.outages import Outage
from svm_core.errors import StorageFailed
from tests.cluster.services import PASSWORD, aws_environment, free_ports, query
from tests.integration.server import eventually
from tests.service.test_runner import SameProcess
from tests.service.test_store import claimed_job, leave_unrecorded

pytestmark = pytest.mark.cluster

OTHERS = "SELECT pid FROM pg_stat_activity WHERE datname = current_database() AND pid != pg_backend_pid()"


@pytest.fixture(scope="module")
def back_end():
    return "postgres+s3"


def test_replicas_that_start_together_make_one_catalogue(open_store, tmp_path):
    with ThreadPoolExecutor(6) as threads:
        stores = list(threads.map(lambda number: open_store(data_dir=tmp_path / str(number)), range(6)))
    eventually(lambda: not any(store.outages() for store in stores), 20)
    made = stores[0].adopt(b"model", {}, {}, None)
    assert {store.paths(made)[0].read_bytes() for store in stores} == {b"model"}


def test_a_store_that_is_slow_over_its_first_object_is_not_taken_for_a_lost_database(open_store, monkeypatch):
    write = BucketFiles.write_marker
    monkeypatch.setattr(BucketFiles, "write_marker", lambda *args: time.sleep(IDLE_SECONDS + 0.5) or write(*args))
    assert open_store().outages() == []


def test_a_job_is_taken_over_only_once_its_lease_has_lapsed(open_store):
    owner, heir = open_store(lease_seconds=3), open_store(lease_seconds=3)
    job = claimed_job(owner)
    owner.backends.database.heartbeat.stop()
    recovery.recover_from_dead_servers(heir)
    assert heir.claim() is None

    assert eventually(lambda: recovery.recover_from_dead_servers(heir) or heir.claim(), 30).attempt == 2
    assert not owner.finish(job, b"too late", {})


def test_the_first_replica_back_after_an_outage_takes_nobody_for_dead(open_store, storage):
    slow, quick = open_store(), open_store()
    job = claimed_job(slow)
    slow.backends.database.heartbeat.stop()
    query(
        storage.database_url, "UPDATE leases SET renewed_at = renewed_at - 999, in_touch_since = in_touch_since - 999"
    )
    renewed = f"SELECT 1 FROM leases WHERE server = '{quick.membership.own_id}' AND renewed_at > {time.time() - 100}"
    eventually(lambda: query(storage.database_url, renewed), 20)

    recovery.recover_from_dead_servers(quick)

    assert quick.catalogue.running_jobs() == [job]


def test_a_writer_taken_for_dead_cannot_record_a_file_that_was_swept(open_store, storage, tmp_path, monkeypatch):
    late, sweeper = open_store(), open_store()
    kept, save = late.adopt(b"recorded", {}, {}, None), late.files.save_model

    def save_and_be_swept(*args):
        file = save(*args)
        late.membership.leave()
        sweeper.sweep()
        assert len(storage.stored(tmp_path)) == 1
        return file

    monkeypatch.setattr(late.files, "save_model", save_and_be_swept)
    with pytest.raises(Outage, match="swept"):
        late.adopt(b"never recorded", {}, {}, None)
    assert [model.id for model in sweeper.catalogue.page(None, (), None, 9).items] == [kept]


def test_a_replica_that_freezes_under_the_lock_holds_up_the_others_briefly(open_store):
    frozen, other = open_store(), open_store()
    with pytest.raises(Outage), frozen.backends.database.exclusive():
        made = eventually(lambda: other.adopt(b"model", {}, {}, None))
    assert frozen.catalogue.get(made).status == "ready"


def test_a_file_that_could_not_be_deleted_is_removed_by_a_later_server(open_store, storage, tmp_path, monkeypatch):
    def away(name):
        raise Outage("store", "away")

    store = open_store()
    made = store.adopt(b"model", {}, {}, None)
    monkeypatch.setattr(store.files, "discard", away)
    store.delete(made)
    store.close()
    assert storage.stored(tmp_path)

    recovery.recover_from_dead_servers(open_store())

    assert storage.stored(tmp_path) == []
    assert query(storage.database_url, "SELECT * FROM loose_files") == []


def test_an_upload_that_the_store_will_not_give_holds_up_no_other_job(open_store, monkeypatch):
    store = open_store()
    stuck, *later = (store.enqueue(orjson.dumps(TRAIN_EXAMPLE), JobRequest())[0] for _ in range(3))
    fetch = store.files.local_upload

    def fetch_all_but_one(name):
        if stuck in name:
            raise Outage("store", "InternalError")
        return fetch(name)

    async def until_ready(model_ids):
        async with asyncio.timeout(60):
            while any(store.catalogue.get(model_id).status != "ready" for model_id in model_ids):
                await asyncio.sleep(0.02)

    async def run():
        running = runner.Runner(store, Settings())
        running.children = [SameProcess()]
        running.start()
        await until_ready(later)
        monkeypatch.setattr(store.files, "local_upload", fetch)
        await until_ready([stuck])
        await running.stop()

    monkeypatch.setattr(store.files, "local_upload", fetch_all_but_one)
    monkeypatch.setattr(runner, "RECOVERY_SECONDS", 0.01)
    asyncio.run(run())


def test_no_sweep_reaches_the_models_of_another_catalogue(open_store, storage, postgres, tmp_path):
    open_store().close()
    backup = eventually(lambda: not query(storage.database_url, OTHERS) and postgres.new_database(storage.database_url))
    ours = open_store()
    ours.finish(claimed_job(ours), b"model", {}, b"for plots")
    ours.close()
    before = storage.stored(tmp_path)

    with pytest.raises(CannotStart, match="files of another catalogue"):
        open_store(database_url=postgres.new_database())
    restored = open_store(database_url=backup)
    neighbour = open_store(database_url=postgres.new_database(), storage_url=storage.storage_url.rpartition("/")[0])
    for store in (restored, neighbour):
        leave_unrecorded(store, store.files.name_model("a" * 32), store.files.save_model, b"orphan")
        store.membership.leave()
        store.backends.intent_log.condemn_orphans(set)
        store.sweep()

    assert storage.stored(tmp_path) == before != []


def test_a_mix_that_would_lose_data_is_refused(open_store, storage, postgres, seaweed, tmp_path):
    def refusal(folder, **settings):
        with pytest.raises(CannotStart) as caught:
            open_store(data_dir=tmp_path / folder, **settings)
        return str(caught.value)

    alone = {"database_url": postgres.new_database(), "storage_url": None}
    bucket, plain = {"database_url": None, "storage_url": seaweed.new_prefix()}, dict.fromkeys(alone)
    for folder, settings in (("shared", alone), ("bucket", bucket), ("plain", plain), ("replica", {})):
        open_store(data_dir=tmp_path / folder, **settings).adopt(b"model", {}, {}, None)

    assert "very same folder" in refusal("private", **alone)
    assert "very same folder" in refusal("private", storage_url=None)
    assert storage.storage_url in refusal("replica", storage_url=seaweed.new_prefix())
    assert "another catalogue" in refusal("shared", **alone | {"database_url": postgres.new_database()})
    assert "Set SVM_DATABASE_URL" in refusal("shared", **plain)
    assert bucket["storage_url"] in refusal("bucket", **plain)
    assert "svm migrate" in refusal("plain", **alone)
    assert "svm migrate" in refusal("plain", **bucket | {"storage_url": seaweed.new_prefix()})

    open_store(data_dir=tmp_path / "plain").sweep()
    assert [len(list(tmp_path.glob(f"{folder}/models/*"))) for folder in ("plain", "shared")] == [1, 1]


def test_a_wrong_setting_is_named_without_its_secret(open_store, storage, monkeypatch):
    for settings, cause in (
        ({"database_url": storage.database_url.replace(PASSWORD, "hunter3")}, "password authentication failed"),
        ({"database_url": storage.database_url.replace(PASSWORD, "hunter%zz")}, "%25"),
        ({"database_url": storage.database_url + "_mistyped"}, "does not exist"),
        ({"database_url": storage.database_url + "?sslmode=requird"}, "invalid sslmode value"),
        ({"database_url": storage.database_url.replace(f":{PASSWORD}", "")}, "no password supplied.*PGPASSWORD"),
        ({"storage_url": "s3://mistyped/svm"}, "NoSuchBucket"),
    ):
        with pytest.raises(CannotStart, match=cause) as refusal:
            open_store(**settings)
        assert "hunter" not in str(refusal.value)
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "hunter3")
    with pytest.raises(CannotStart, match="SignatureDoesNotMatch"):
        open_store()


@pytest.mark.parametrize(("module", "extra"), [("psycopg", "postgres"), ("boto3", "s3")])
def test_a_missing_extra_is_named(open_store, monkeypatch, module, extra):
    for ours in ("catalogue.postgres", "files.bucket", "files.s3"):
        monkeypatch.delitem(sys.modules, f"service.storage.{ours}", raising=False)
    monkeypatch.delattr("service.storage.files.s3")
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(CannotStart, match=rf"pip install '\.\[{extra}\]'"):
        open_store()


def test_a_store_that_is_away_at_the_start_is_named_and_nothing_is_accepted(open_store, monkeypatch):
    for name, value in aws_environment(*free_ports(1)).items():
        monkeypatch.setenv(name, value)
    store = open_store()
    assert [outage.back_end for outage in store.outages()] == ["store"]
    with pytest.raises(Outage, match="SVM_STORAGE_URL"):
        store.enqueue(b"rows", JobRequest())


def test_copies_keep_to_their_budget_and_a_damaged_one_is_fetched_again(open_store, tmp_path):
    store = open_store(file_cache_bytes=2500)
    found = [store.catalogue.locate(store.adopt(bytes([number]) * 1000, {}, {}, None)) for number in range(4)]

    def copies():
        return {path.name: path for path in tmp_path.rglob("copies/*")}

    assert copies().keys() == {f"{one.id}.{one.checksum}" for one in found[2:]}
    copies()[f"{found[3].id}.{found[3].checksum}"].write_bytes(b"torn")
    assert [store.files.read(one.file, one.checksum)[0] for one in found[::-1]] == [3, 2, 1, 0]
    assert len(copies()) == 2


def test_a_read_only_replica_follows_the_cluster_and_writes_nothing(open_store, storage, tmp_path):
    with pytest.raises(CannotStart, match="once without SVM_READ_ONLY"):
        open_store(read_only=True)
    writer, reader = open_store(), open_store(data_dir=tmp_path / "absent", read_only=True)
    before = reader.revision()

    writer.adopt(b"model", {}, {}, "live")

    eventually(lambda: reader.revision() != before, 5)
    assert reader.paths("live")[0].read_bytes() == b"model"
    assert query(storage.database_url, "SELECT server FROM leases") == [(writer.membership.own_id,)]
    assert not (tmp_path / "absent").exists()
    with pytest.raises(StorageFailed, match="read-only"):
        reader.delete_alias("live")
    with pytest.raises(CannotStart, match="--model"):
        open_store({"given": tmp_path / "model.svm"}, read_only=True)
