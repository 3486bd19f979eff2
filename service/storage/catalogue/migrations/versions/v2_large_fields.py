"""The large fields of each summary move out of the model's record, and `ownership` gets its table."""

import sqlalchemy as sa
from alembic import op

from service.storage.catalogue import summaries
from service.storage.catalogue.tables import Json

revision = "2"
down_revision = "1"

models = sa.table("models", sa.column("id", sa.String), sa.column("summary", Json))


def upgrade() -> None:
    op.create_table(
        "large_fields",
        sa.Column("model_id", sa.String, primary_key=True),
        sa.Column("name", sa.String, primary_key=True),
        sa.Column("json", sa.LargeBinary, nullable=False),
    )
    op.create_table("tenure", sa.Column("held_at", sa.Double, nullable=False))
    db = op.get_bind()
    is_long = sa.func.length(models.c.summary) > summaries.MOST_SUMMARY_BYTES
    for model_id in db.scalars(sa.select(models.c.id).where(is_long)).all():  # One in memory at a time.
        short, large = summaries.split(db.scalars(sa.select(models.c.summary).where(models.c.id == model_id)).one())
        db.execute(models.update().where(models.c.id == model_id).values(summary=short))
        summaries.write_large(db, model_id, large)
