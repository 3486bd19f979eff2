"""The catalogue's format version. `tests/integration/test_stored_folders.py` serves the same folders."""

import json
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory

from service.errors import CannotStart
from service.storage.catalogue import migrations, tables
from tests.service.test_summaries import LARGE, whole

FOLDERS = sorted((Path(__file__).parents[1] / "data_folders").glob("format-*"))


pytestmark = pytest.mark.back_ends("postgres")


@pytest.fixture
def query(storage, tmp_path):
    def run(statement):
        if storage.database_url:
            from tests.cluster import services

            return services.query(storage.database_url, statement)
        with closing(sqlite3.connect(tmp_path / "catalogue.sqlite")) as db, db:
            return db.execute(statement).fetchall()

    return run


@pytest.fixture
def next_release(tmp_path_factory, monkeypatch):
    """Makes this a release with one more migration, which runs these statements."""

    def add(*statements):
        scripts = shutil.copytree(migrations.SCRIPTS, tmp_path_factory.mktemp("100%") / "scripts")
        version = migrations.FORMAT_VERSION
        (scripts / "versions" / "next.py").write_text(
            f"from alembic import op\nrevision, down_revision = '{version + 1}', '{version}'\n"
            f"def upgrade():\n    for statement in {statements!r}:\n        op.execute(statement)\n"
        )
        monkeypatch.setattr(migrations, "SCRIPTS", scripts)
        monkeypatch.setattr(migrations, "FORMAT_VERSION", version + 1)

    return add


@pytest.mark.back_ends
@pytest.mark.parametrize("stored", FOLDERS, ids=lambda path: path.name)
def test_the_migrations_lead_from_each_format_to_todays_tables(stored, tmp_path, open_store):
    shutil.copytree(stored, tmp_path, dirs_exist_ok=True)
    open_store()
    with sa.create_engine(f"sqlite:///{tmp_path}/catalogue.sqlite", poolclass=sa.NullPool).connect() as db:
        context = MigrationContext.configure(db)
        assert compare_metadata(context, tables.metadata) == []
        assert context.get_current_revision() == ScriptDirectory(migrations.SCRIPTS).get_current_head()


def test_large_summaries_of_the_first_format_are_listed_in_brief_and_kept_whole(open_store, query, storage, tmp_path):
    if storage.database_url:
        with closing(open_store()) as store:
            store.adopt(b"model", {}, {}, "live")
        query("DROP TABLE large_fields, tenure; UPDATE alembic_version SET version_num = '1'")
    else:
        shutil.copytree(FOLDERS[0], tmp_path, dirs_exist_ok=True)
    query(f"UPDATE models SET summary = '{json.dumps(LARGE)}' WHERE status = 'ready'")

    def stores():
        yield (reader := open_store(read_only=True))
        yield open_store()
        yield reader  # The catalogue has been upgraded beneath it.
        yield open_store(read_only=True)

    for store in stores():
        assert store.catalogue.page("ready", (), None, 9).items[0].omitted == ["b", "params.ignore"]
        shown = whole(store, "live")
        assert shown == shown | LARGE
    assert query("SELECT length(summary) < 200 FROM models WHERE status = 'ready'") == [(True,)]


def test_an_older_catalogue_is_upgraded_once_but_not_by_a_read_only_server(open_store, next_release, query):
    model_id = open_store().adopt(b"model", {}, {}, "live")
    next_release("ALTER TABLE models ADD COLUMN added TEXT")

    with pytest.raises(CannotStart, match="once without SVM_READ_ONLY"):
        open_store(read_only=True)
    assert open_store().catalogue.get("live").id == open_store().catalogue.get("live").id == model_id
    assert query("SELECT added FROM models") == [(None,)]


def test_an_upgrade_that_fails_changes_nothing(open_store, next_release, query):
    open_store().adopt(b"model", {}, {}, None)
    before = query("SELECT * FROM models, alembic_version")
    next_release("ALTER TABLE models ADD COLUMN added TEXT", "DROP TABLE absent")
    with pytest.raises(CannotStart):
        open_store()
    assert query("SELECT * FROM models, alembic_version") == before


@pytest.mark.parametrize("read_only", [False, True])
def test_a_catalogue_from_a_later_release_is_refused(open_store, query, read_only):
    open_store().close()
    query("UPDATE alembic_version SET version_num = '99'")
    with pytest.raises(CannotStart, match=r"format version 99.*Upgrade"):
        open_store(read_only=read_only)


@pytest.mark.slow
def test_a_new_or_current_data_folder_loads_neither_alembic_nor_a_clusters_libraries(tmp_path):
    program = (
        "import sys, service.storage.store as s; "
        "[s.Store(s.Settings(data_dir=sys.argv[1])) for _ in range(2)]; "
        "assert not {'alembic', 'psycopg', 'boto3', 'sqlalchemy.dialects.postgresql'} & sys.modules.keys()"
    )
    subprocess.run([sys.executable, "-c", program, tmp_path], check=True)
