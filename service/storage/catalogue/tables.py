"""The catalogue's tables. A change here needs a migration."""

import hashlib
import json
from typing import Any

import sqlalchemy as sa

metadata = sa.MetaData()


class _JsonText(sa.TypeDecorator[Any]):
    """PostgreSQL's own JSON types refuse NaN, and one of them refuses NUL and reorders keys."""

    impl = sa.Text
    cache_ok = True

    def process_bind_param(self, value: Any, dialect: sa.Dialect) -> str | None:
        return None if value is None else json.dumps(value)

    def process_result_value(self, value: str | None, dialect: sa.Dialect) -> Any:
        return None if value is None else json.loads(value)


class _Digest(sa.TypeDecorator[str]):
    """Text that is only ever compared. PostgreSQL refuses NUL in text, and long keys in an index."""

    impl = sa.String
    cache_ok = True

    def process_bind_param(self, value: str | None, dialect: sa.Dialect) -> str:
        return hashlib.sha256(str(value).encode(errors="surrogatepass")).hexdigest()


# SQLite counts by itself only in a column of exactly this type, which has 64 bits there.
Position = sa.BigInteger().with_variant(sa.Integer, "sqlite")
Json = sa.JSON().with_variant(_JsonText(), "postgresql")
Filter = sa.String().with_variant(_Digest(), "postgresql")
SortedByCodePoint = sa.String().with_variant(sa.String(collation="C"), "postgresql")

models = sa.Table(
    "models",
    metadata,
    sa.Column("position", Position, primary_key=True),
    sa.Column("id", sa.String, nullable=False, unique=True),
    sa.Column("status", sa.String, nullable=False, index=True),
    sa.Column("created_at", sa.DateTime, nullable=False),  # UTC
    sa.Column("progress", sa.Float, nullable=False, default=0.0),
    sa.Column("owner", sa.String),  # The server that is training it.
    sa.Column("attempt", sa.Integer, nullable=False, default=0),
    sa.Column("upload", sa.String),  # Until training ends.
    sa.Column("file", sa.String),  # Once ready.
    sa.Column("checksum", sa.String),  # The file's SHA-256.
    sa.Column("side_checksum", sa.String),  # The side file's, if there is one.
    sa.Column("promotion", Json),  # The alias that it is to take, and on what terms.
    sa.Column("retry_key", sa.String, unique=True),
    sa.Column("fingerprint", sa.String),  # Of the request that came with `retry_key`.
    sa.Column("tags", Json, nullable=False),
    sa.Column("error", Json),
    sa.Column("summary", Json, nullable=False),  # Kept short: see `summaries`.
    sqlite_autoincrement=True,  # Positions are cursors, so they are never reused.
)

large_fields = sa.Table(
    "large_fields",
    metadata,
    sa.Column("model_id", sa.String, primary_key=True),
    sa.Column("name", sa.String, primary_key=True),
    sa.Column("json", sa.LargeBinary, nullable=False),
)

# Every `tag` filter that finds a model: "name" and "name:value".
tag_filters = sa.Table(
    "tag_filters",
    metadata,
    sa.Column("model_id", sa.String, primary_key=True),
    sa.Column("text", Filter, primary_key=True, index=True),
)

aliases = sa.Table(
    "aliases",
    metadata,
    sa.Column("name", SortedByCodePoint, primary_key=True),
    sa.Column("model_id", sa.String, nullable=False, index=True),  # Always a ready model.
    sa.Column("updated_at", sa.DateTime, nullable=False),
    sa.Column("taken_at", sa.BigInteger, nullable=False, default=0),  # The position of the latest model to take it.
    sa.Column("given_id", sa.String),  # The model that `--model` last gave it.
)

alias_moves = sa.Table(
    "alias_moves",
    metadata,
    sa.Column("position", Position, primary_key=True),
    sa.Column("alias", sa.String, nullable=False, index=True),
    sa.Column("model_id", sa.String, nullable=False),
    sa.Column("at", sa.DateTime, nullable=False),
    sa.Column("by", sa.String, nullable=False),
)

# One row. It counts the changes that can outdate a cache, and writers that must take turns lock it.
revision = sa.Table("revision", metadata, sa.Column("number", sa.BigInteger, nullable=False))

# The rest stay empty while the catalogue and its files share a folder.

# At most one row: see `catalogue_id`.
pairing = sa.Table(
    "pairing",
    metadata,
    sa.Column("id", sa.String, primary_key=True),
    sa.Column("place", sa.String),  # Where the files first were, once the marker is there.
)

# At most one row, in seconds since 1970: see `ownership`.
tenure = sa.Table("tenure", metadata, sa.Column("held_at", sa.Double, nullable=False))

# In seconds on the database's clock: see `leases`.
leases = sa.Table(
    "leases",
    metadata,
    sa.Column("server", sa.String, primary_key=True),
    sa.Column("seconds", sa.Double, nullable=False),
    sa.Column("renewed_at", sa.Double, nullable=False),
    sa.Column("in_touch_since", sa.Double, nullable=False),
)

# See `intent_log`.
loose_files = sa.Table(
    "loose_files",
    metadata,
    sa.Column("name", sa.String, primary_key=True),
    sa.Column("writer", sa.String),  # The server that may yet record it.
)

# The ids and aliases that `svm migrate` has brought, so that running it again undoes no deletion.
arrivals = sa.Table("arrivals", metadata, sa.Column("name", sa.String, primary_key=True))
