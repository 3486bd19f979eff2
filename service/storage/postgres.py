"""A catalogue in PostgreSQL, which any number of replicas share. Imported only if one is set."""

import re
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import psycopg
import sqlalchemy as sa
from psycopg.abc import RV, PQGen

from service.errors import CannotStart, ModelNotFound, StorageFailed
from service.storage import migrations, tables
from service.storage.database import Database
from service.storage.outages import Outage, Pulse

# How soon we learn what other replicas did, and that the database is back.
PULSE_SECONDS = 0.2
SILENCE_SECONDS = 5
# A replica that freezes in mid-transaction loses its locks before the others tire of waiting for them.
IDLE_SECONDS = 3
UPGRADE_SECONDS = 600
CONNECTIONS = 4
UPGRADE_LOCK = int.from_bytes(b"svm")
# Waiting mends none of these. libpq gives no code for a failure to connect.
REFUSAL = re.compile(r"password|does not exist|pg_hba|permission denied|invalid .*value")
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
            psycopg.conninfo.conninfo_to_dict(url)
        except psycopg.Error:  # Its message may quote the password.
            raise CannotStart(
                "SVM_DATABASE_URL has an unknown option, or a % that is not written as %25. "
                "Write it as postgresql://user:password@host/database."
            ) from None
        self._url, self._read_only = url, read_only
        self._engine = self._pool(CONNECTIONS, pool_pre_ping=True)
        self._pulse_engine = self._pool(1)  # No crowd of requests can keep a lease from being renewed.
        self.pulse: Pulse = Pulse("database", self._beat, PULSE_SECONDS)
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
        self.pulse.require()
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

    def close(self) -> None:
        self.pulse.stop()
        self._engine.dispose()
        self._pulse_engine.dispose()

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
        with self._begin(self._pulse_engine) as db:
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
            with engine.begin() as db:
                yield db
        except sa.exc.TimeoutError:
            raise Outage("database", "every connection is busy") from None
        except sa.exc.DBAPIError as error:
            cause = " ".join(str(error.orig).partition("\n")[0].split())  # Later lines may quote a user's data.
            if isinstance(error, PASSING) or error.connection_invalidated:
                raise Outage("database", cause) from None
            raise StorageFailed(f"The database at SVM_DATABASE_URL failed: {cause}. Mend it, then try again.") from None

    def _pool(self, size: int, **options: object) -> sa.Engine:
        return sa.create_engine(
            "postgresql+psycopg://",
            creator=self._connect,
            pool_size=size,
            max_overflow=0,
            pool_timeout=SILENCE_SECONDS,
            isolation_level="READ COMMITTED",
            use_native_hstore=False,
            hide_parameters=True,
            **options,
        )

    def _connect(self) -> _Connection:
        connection = _Connection.connect(
            self._url,
            connect_timeout=SILENCE_SECONDS,
            fallback_application_name="svm-service",
            client_encoding="utf8",
            prepare_threshold=None,
        )
        # The last has the server give up too, or those that we left waiting for a lock would use up its connections.
        connection.execute(
            f"SET idle_in_transaction_session_timeout = '{IDLE_SECONDS}s'; SET lock_timeout = '{SILENCE_SECONDS}s'"
        )
        connection.commit()
        connection.read_only = self._read_only or None
        return connection


def _number(db: sa.Connection) -> int:
    return int(db.execute(tables.revision.select()).scalar_one())
