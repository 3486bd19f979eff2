"""The first format. A new catalogue is made from `tables`, so nothing leads up to it."""

revision = "1"
down_revision = None


def upgrade() -> None:
    pass
