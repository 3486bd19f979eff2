"""The catalogue's format version, and the way up to it. Alembic is loaded only for an older catalogue.

To change the format, edit `tables`, raise `FORMAT_VERSION`, and add a script with that revision to `versions/`.
"""

from pathlib import Path

import sqlalchemy as sa

from service.errors import CannotStart
from service.storage.catalogue import tables

FORMAT_VERSION = 2
SCRIPTS = Path(__file__).parent

_stamp = sa.Table("alembic_version", sa.MetaData(), sa.Column("version_num", sa.String(32), primary_key=True))


def stored_version(db: sa.Connection, schema: str | None = None) -> int | None:
    """None if the catalogue is yet to be made."""
    names = sa.inspect(db).get_table_names(schema)
    if _stamp.name not in names:
        if tables.models.name in names:
            raise CannotStart(
                "The catalogue has no format version, so no release made it. Choose another --data-dir or database."
            )
        return None
    found = str(db.scalar(_stamp.select(), execution_options={"schema_translate_map": {None: schema}}))
    if not found.isdecimal() or int(found) > FORMAT_VERSION:
        raise CannotStart(
            f"The catalogue has format version {found}, and this release reads up to {FORMAT_VERSION}. "
            "Upgrade svm-service, or restore a backup from before the later release ran."
        )
    return int(found)


def is_readable(version: int | None) -> bool:
    """By a server that cannot upgrade it. Format 1 is format 2 with every summary whole in its record."""
    return version == FORMAT_VERSION or (version, FORMAT_VERSION) == (1, 2)


def bring_up_to_date(db: sa.Connection) -> None:
    """In one transaction, under a lock that keeps out the servers that start beside this one."""
    version = stored_version(db)
    if version is None:
        tables.metadata.create_all(db, checkfirst=False)  # Another program's table must not pass for ours.
        _stamp.create(db)
        db.execute(tables.revision.insert(), {"number": 0})
        db.execute(_stamp.insert(), {"version_num": str(FORMAT_VERSION)})
    elif version < FORMAT_VERSION:
        from alembic import command, config

        settings = config.Config(attributes={"connection": db})
        settings.set_main_option("script_location", str(SCRIPTS).replace("%", "%%"))
        command.upgrade(settings, str(FORMAT_VERSION))
