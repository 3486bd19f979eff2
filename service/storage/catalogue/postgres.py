"""A catalogue in PostgreSQL, which any number of replicas share. Imported only if one is set."""

import os
import re
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import psycopg
import sqlalchemy as sa
from psycopg.abc import RV, PQGen

from service.errors import CannotStart, ModelNotFound
from service.storage.catalogue import migrations, tables
from service.storage.catalogue.database import Database, Identity
from service.storage.outages import Heartbeat, Outage
from svm_core.errors import StorageFailed

# How soon we learn what other replicas did, and that the database is back.
HEARTBEAT_SECONDS = 0.2
SILENCE_SECONDS = 5
# A replica that freezes in mid-transaction loses its locks before the others tire of waiting for them.
IDLE_SECONDS = 3
UPGRADE_SECONDS = 600
CONNECTIONS = 4
UPGRADE_LOCK = int.from_bytes(b"svm")
# Waiting mends none of these. libpq gives no code for a failure to connect.
REFUSAL = re.compile(
    r"password|authentication failed|does not exist|pg_hba|permission denied|not permitted to log in|invalid .*value"
    r"|does not support SSL|SSL required|certificate|channel binding|no such (database|user)|startup parameter"
)
# For each transaction, since a pooler such as PgBouncer gives each to another session. The second has the server give
# up too, or those that we left waiting for a lock would use up its connections.
TIME_LIMITS = (
    f"SET LOCAL idle_in_transaction_session_timeout = '{IDLE_SECONDS}s'; SET LOCAL lock_timeout = '{SILENCE_SECONDS}s'"
)
PASSING = (sa.exc.OperationalError, sa.exc.InterfaceError, sa.exc.InternalError)


class _Connection(psycopg.Connection[Any]):
    """Gives up on a silent server. Keep-alives would not: the kernel answers them for a process that hangs."""

    patience: float = SILENCE_SECONDS

    def wait(self, gen: PQGen[RV], *args: Any, **options: Any) -> RV:
        return super().wait(self._while_heard(gen), *args, **options)

    def _while_heard(self, exchange: PQGen[RV]) -> PQGen[RV]:
        heard = time.monotonic()
        try:
            awaited = next(exchange)
            while True:
                if ready := (yield awaited):
                    heard = time.monotonic()
                elif time.monotonic() - heard > self.patience:
                    self.pgconn.finish()
                    raise psycopg.OperationalError(f"no answer in {self.patience} seconds")
                awaited = exchange.send(ready)
        except StopIteration as end:
            return end.value  # type: ignore[no-any-return]


class Postgres(Database):
    def __init__(self, url: str, read_only: bool) -> None:
        try:
            options = psycopg.conninfo.conninfo_to_dict(url)
        except psycopg.Error:  # Its message may quote the password.
            raise CannotStart(
                "SVM_DATABASE_URL has an unknown option, or a % that is not written as %25. "
                "Write it as postgresql://user:password@host/database."
            ) from None
        self._url, self._read_only = url, read_only
        self._addresses = _addresses(options)
        # Of several hosts, libpq would take the first that answers, even a standby.
        has_chosen = "target_session_attrs" in options or "PGTARGETSESSIONATTRS" in os.environ
        needs_primary = len(self._addresses) > 1 and not (read_only or has_chosen)
        self._options: dict[str, Any] = {"target_session_attrs": "read-write"} if needs_primary else {}
        self._engine = self._pool(CONNECTIONS)
        self._heartbeat_engine = self._pool(1)  # No crowd of requests can keep a lease from being renewed.
        self.heartbeat: Heartbeat = Heartbeat("database", self._beat, HEARTBEAT_SECONDS)
        self.with_each_beat: Callable[[sa.Connection], None] = lambda db: None
        self._noting = threading.Lock()
        self._last_number: int | None = None
        self._changes = 0

    def prepare(self) -> None:
        try:
            with self._begin(self._engine) as db:
                version = migrations.stored_version(db)
                if not (migrations.is_readable(version) if self._read_only else version == migrations.FORMAT_VERSION):
                    self._upgrade(db)
        except Outage as outage:
            if REFUSAL.search(outage.cause):
                remedy = "Correct SVM_DATABASE_URL, or PGPASSWORD if the password is there."
                raise CannotStart(f"Cannot use the database ({outage.cause}). {remedy}") from None
            raise

    @contextmanager
    def transaction(self) -> Iterator[sa.Connection]:
        """It ends by noting the revision, so this replica never predicts by an older view than it has shown."""
        self.heartbeat.require()
        with self._begin(self._engine) as db:
            try:
                yield db
            except ModelNotFound:
                self._note(_number(db))
                raise
            number = _number(db)
        self._note(number)

    def allow_pauses(self, db: sa.Connection) -> None:
        db.exec_driver_sql("SET LOCAL idle_in_transaction_session_timeout = '60s'")

    def settle(self) -> None:
        with self.transaction() as db:
            db.execute(tables.revision.select().with_for_update())

    def revision(self) -> int:
        return self._changes

    def identity(self) -> Identity:
        with self.transaction() as db:
            database, schema, run, may_ask = db.exec_driver_sql(
                "SELECT oid, current_schema(), extract(epoch FROM pg_postmaster_start_time()),"
                " has_function_privilege('pg_control_system()', 'EXECUTE')"
                " FROM pg_database WHERE datname = current_database()"
            ).one()
            server = db.scalar(sa.text("SELECT system_identifier FROM pg_control_system()")) if may_ask else ""
        return Identity(str(server), str(database), str(schema), str(run), self._addresses)

    def was_dropped(self, neighbour: Identity) -> bool:
        with self.transaction() as db:
            return neighbour.database not in db.scalars(sa.text("SELECT oid::text FROM pg_database")).all()

    def close(self) -> None:
        self.heartbeat.stop()
        self._engine.dispose()
        self._heartbeat_engine.dispose()

    def _upgrade(self, db: sa.Connection) -> None:
        if self._read_only:
            raise CannotStart(
                "The database holds no catalogue of this release's format, and a read-only server cannot make one. "
                "Check SVM_DATABASE_URL, or start this release on it once without SVM_READ_ONLY."
            )
        connection = db.connection.driver_connection
        assert isinstance(connection, _Connection)
        connection.patience = UPGRADE_SECONDS
        try:
            self.allow_pauses(db)
            db.exec_driver_sql("SET LOCAL lock_timeout = 0")
            db.execute(sa.select(sa.func.pg_advisory_xact_lock(UPGRADE_LOCK)))
            migrations.bring_up_to_date(db)
        finally:
            connection.patience = SILENCE_SECONDS

    def _beat(self) -> None:
        with self._begin(self._heartbeat_engine) as db:
            self._note(_number(db))
            self.with_each_beat(db)

    def _note(self, number: int) -> None:
        """Any difference counts: threads report out of order, and a restored backup goes back."""
        with self._noting:
            self._changes += number != self._last_number
            self._last_number = number

    @contextmanager
    def _begin(self, engine: sa.Engine) -> Iterator[sa.Connection]:
        try:
            with _start(engine, tries_again=engine is self._engine) as db:
                yield db
                db.commit()
        except sa.exc.TimeoutError:
            raise Outage("database", "every connection is busy") from None
        except sa.exc.DBAPIError as error:
            cause = " ".join(str(error.orig).partition("\n")[0].split())  # Later lines may quote a user's data.
            if isinstance(error, PASSING) or error.connection_invalidated:
                raise Outage("database", cause) from None
            raise StorageFailed(f"The database at SVM_DATABASE_URL failed: {cause}. Mend it, then try again.") from None

    def _pool(self, size: int) -> sa.Engine:
        engine = sa.create_engine(
            "postgresql+psycopg://",
            creator=self._connect,
            pool_size=size,
            max_overflow=0,
            pool_timeout=SILENCE_SECONDS,
            isolation_level="READ COMMITTED",
            use_native_hstore=False,
            hide_parameters=True,
        )
        sa.event.listen(engine, "handle_error", self._notice_failover)
        return engine

    def _notice_failover(self, context: sa.engine.ExceptionContext) -> None:
        """A former primary keeps its connections, and only new ones find its successor.

        This one is closed in mid-transaction, so a pooler drops its own connection to that server too.
        """
        if isinstance(context.original_exception, psycopg.errors.ReadOnlySqlTransaction) and not self._read_only:
            context.is_disconnect = True
            self._engine.dispose()  # Even if it is the heartbeat that noticed.

    def _connect(self) -> _Connection:
        connection = _Connection.connect(
            self._url,
            connect_timeout=SILENCE_SECONDS,
            fallback_application_name="svm-service",
            client_encoding="utf8",
            prepare_threshold=None,  # A prepared statement belongs to a session.
            **self._options,
        )
        connection.read_only = self._read_only or None
        return connection


def _start(engine: sa.Engine, tries_again: bool) -> sa.Connection:
    """Begin a transaction. Closing the connection rolls it back."""
    db = engine.connect()
    try:
        db.exec_driver_sql(TIME_LIMITS)
    except sa.exc.DBAPIError as error:
        db.close()
        if tries_again and error.connection_invalidated:  # It had been lost while it lay in the pool.
            return _start(engine, tries_again=False)
        raise
    return db


def _addresses(options: dict[str, Any]) -> tuple[str, ...]:
    """Each host and port that libpq may try."""
    hosts = (options.get("host") or options.get("hostaddr") or os.environ.get("PGHOST", "")).split(",")
    ports = (options.get("port") or os.environ.get("PGPORT", "")).split(",")
    return tuple(sorted(f"{host}:{ports[at % len(ports)] or 5432}" for at, host in enumerate(hosts)))


def _number(db: sa.Connection) -> int:
    return int(db.execute(tables.revision.select()).scalar_one())
