"""Failovers, poolers and refusals of a real PostgreSQL."""

import uuid
from contextlib import closing, suppress

import psycopg
import pytest

from service.errors import CannotStart
from service.storage.outages import Outage
from tests.cluster.services import PASSWORD, Postgres, query
from tests.integration.server import eventually

pytestmark = pytest.mark.cluster

END_OTHERS = (
    "SELECT pg_terminate_backend(pid, 9000) FROM pg_stat_activity"
    " WHERE datname = current_database() AND pid != pg_backend_pid()"
)


@pytest.fixture(scope="module")
def back_end():
    return "postgres"


@pytest.fixture(params=["direct", "pooled"])
def url(request, storage):
    return (
        request.getfixturevalue("pgbouncer").before(storage.database_url)
        if request.param == "pooled"
        else storage.database_url
    )


def try_to_adopt(store):
    with suppress(Outage):
        return store.adopt(b"model", {}, {}, None)


def test_a_session_that_cannot_write_is_not_used_again(open_store, storage, postgres, url):
    store, name = open_store(database_url=url, lease_seconds=2), url.rpartition("/")[2]
    query(postgres.url("postgres"), f"ALTER DATABASE {name} SET default_transaction_read_only = on")
    query(storage.database_url, END_OTHERS)
    with suppress(Outage):
        store.catalogue.counts()  # It leaves a read-only session in the pool.
    eventually(lambda: any("read-only" in outage.cause for outage in store.outages()), 20)

    query(postgres.url("postgres"), f"ALTER DATABASE {name} RESET default_transaction_read_only")

    eventually(lambda: try_to_adopt(store), 20)


def test_after_a_failover_models_are_stored_and_deleted_with_no_restart(open_store, storage, tmp_path, monkeypatch):
    monkeypatch.setattr("service.storage.ownership.CHECK_SECONDS", 0)
    monkeypatch.setattr("service.storage.ownership.TENURE_SECONDS", 0)
    with closing(Postgres()) as first, closing(Postgres()) as second:
        first.set_up()
        second.set_up(standby_of=first)
        store = open_store(
            database_url=first.url("postgres").replace("/postgres", f",127.0.0.1:{second.port}/postgres")
        )
        older = store.adopt(b"model", {}, {}, None)
        store.sweep()
        [(written,)] = query(first.url("postgres"), "SELECT pg_current_wal_lsn()")
        eventually(lambda: query(second.url("postgres"), f"SELECT 1 WHERE pg_last_wal_replay_lsn() >= '{written}'"), 20)

        query(first.url("postgres"), "ALTER SYSTEM SET default_transaction_read_only = on")
        query(first.url("postgres"), "SELECT pg_reload_conf()")
        second.promote()

        newer = eventually(lambda: try_to_adopt(store), 20)
        assert query(second.url("postgres"), "SELECT id FROM models ORDER BY position") == [(older,), (newer,)]
        store.delete(older)
        assert storage.stored(tmp_path) == [store.catalogue.locate(newer).file]


def test_behind_a_pooler_every_transaction_has_its_time_limits_and_no_session_keeps_them(
    open_store, storage, pgbouncer
):
    database = open_store(database_url=(url := pgbouncer.before(storage.database_url))).backends.database
    limits = "SELECT current_setting('idle_in_transaction_session_timeout'), current_setting('lock_timeout')"
    with psycopg.connect(url) as one, psycopg.connect(url) as other:  # They hold the sessions that we have used.
        assert [db.execute(limits).fetchall() for db in (one, other)] == [[("0", "0")]] * 2
        for _ in range(10):  # Often enough for a statement to be prepared.
            with database.transaction() as db:
                assert db.exec_driver_sql(limits).all() == [("3s", "5s")]


def test_a_connection_that_was_lost_in_the_pool_fails_no_request(open_store, storage):
    store = open_store()
    store.backends.database.heartbeat.stop()
    query(storage.database_url, END_OTHERS)
    assert store.catalogue.counts()["ready"] == 0


def test_what_waiting_cannot_mend_stops_the_start(open_store, storage, pgbouncer):
    role = f"role_{uuid.uuid4().hex}"
    query(storage.database_url, f"CREATE ROLE {role} NOLOGIN PASSWORD '{PASSWORD}'")
    for url, cause in (
        (f"{storage.database_url}?sslmode=require", "does not support SSL"),
        (storage.database_url.replace("//svm:", f"//{role}:"), "not permitted to log in"),
        (pgbouncer.before(storage.database_url).replace(PASSWORD, "hunter3"), "authentication failed"),
    ):
        with pytest.raises(CannotStart, match=cause) as refusal:
            open_store(database_url=url)
        assert "hunter" not in str(refusal.value)
