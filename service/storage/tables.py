"""The catalogue's tables. A change here needs a migration."""

import sqlalchemy as sa

metadata = sa.MetaData()

# SQLite counts by itself only in a column of exactly this type, which has 64 bits there.
Position = sa.BigInteger().with_variant(sa.Integer, "sqlite")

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
    sa.Column("promotion", sa.JSON),  # The alias that it is to take, and on what terms.
    sa.Column("retry_key", sa.String, unique=True),
    sa.Column("fingerprint", sa.String),  # Of the request that came with `retry_key`.
    sa.Column("tags", sa.JSON, nullable=False),
    sa.Column("error", sa.JSON),
    sa.Column("summary", sa.JSON, nullable=False),
    sqlite_autoincrement=True,  # Positions are cursors, so they are never reused.
)

# Every `tag` filter that finds a model: "name" and "name:value".
tag_filters = sa.Table(
    "tag_filters",
    metadata,
    sa.Column("model_id", sa.String, primary_key=True),
    sa.Column("text", sa.String, primary_key=True, index=True),
)

aliases = sa.Table(
    "aliases",
    metadata,
    sa.Column("name", sa.String, primary_key=True),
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
