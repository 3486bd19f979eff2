"""Fixtures that run a test on each place where a server can keep things.

A module marked `back_ends("postgres+s3", …)` runs on a data folder and, as cluster tests, on each of those too.
A test in it marked `back_ends()` is about the folder alone.
"""

from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path

import pytest

EVERY_MIX = ("postgres", "s3", "postgres+s3", "postgres+pgbouncer")
LEASE_SECONDS = 5


@dataclass
class Storage:
    """An empty catalogue, and a place for its files."""

    database_url: str | None = None
    storage_url: str | None = None
    seaweed: object = field(default=None, repr=False)

    @property
    def env(self):
        env = {"SVM_DATABASE_URL": self.database_url, "SVM_STORAGE_URL": self.storage_url}
        env |= self.seaweed.environment if self.seaweed else {}
        env |= {"SVM_LEASE_SECONDS": str(LEASE_SECONDS)} if self.database_url else {}
        return {name: value for name, value in env.items() if value}

    def folder_for(self, parent, replica):
        """Replicas share no folder, unless their catalogue or their files are in it."""
        return parent / replica if self.database_url and self.storage_url else parent

    def stored(self, data_dir, folder="[mu]*"):
        """The names of the uploads and model files, as the place itself lists them."""
        if self.storage_url:
            return [name for name in self.seaweed.names(self.storage_url) if Path(name).parent.match(folder)]
        return sorted(str(path.relative_to(data_dir)) for path in data_dir.glob(f"{folder}/*"))

    def overwrite(self, data_dir, name, content):
        """None removes the file. Local copies go too, as on a replica that has yet to fetch it."""
        if not self.storage_url:
            (data_dir / name).unlink() if content is None else (data_dir / name).write_bytes(content)
            return
        if content is None:
            self.seaweed.remove(self.storage_url, name)
        else:
            self.seaweed.write(self.storage_url, name, content)
        for copy in data_dir.rglob("copies/*"):
            copy.unlink()


def pytest_generate_tests(metafunc):
    marker = metafunc.definition.get_closest_marker("back_ends")
    if marker and "back_end" in metafunc.fixturenames:
        others = (pytest.param(name, marks=pytest.mark.cluster) for name in marker.args)
        metafunc.parametrize("back_end", ["folder", *others], indirect=True, scope="module")


@pytest.fixture(scope="module")
def back_end(request):
    return getattr(request, "param", "folder")


@pytest.fixture(scope="session")
def postgres():
    from tests.cluster.services import Postgres

    with closing(Postgres()) as daemon:
        daemon.set_up()
        yield daemon


@pytest.fixture(scope="session")
def pgbouncer(postgres):
    from tests.cluster.services import PgBouncer

    with closing(PgBouncer()) as daemon:
        daemon.set_up(postgres)
        yield daemon


@pytest.fixture(scope="session")
def seaweed():
    from tests.cluster.services import Seaweed

    with closing(Seaweed()) as daemon, pytest.MonkeyPatch.context() as patch:
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        daemon.set_up()
        for name, value in daemon.environment.items():  # For stores that a test opens itself.
            patch.setenv(name, value)
        yield daemon


@pytest.fixture(scope="session")
def new_storage(request):
    def make(back_end):
        storage = Storage()
        if "postgres" in back_end:
            storage.database_url = request.getfixturevalue("postgres").new_database()
        if "pgbouncer" in back_end:
            storage.database_url = request.getfixturevalue("pgbouncer").before(storage.database_url)
        if "s3" in back_end:
            storage.seaweed = request.getfixturevalue("seaweed")
            storage.storage_url = storage.seaweed.new_prefix()
        return storage

    return make


@pytest.fixture
def storage(new_storage, back_end):
    return new_storage(back_end)


@pytest.fixture
def open_store(tmp_path, storage):
    """Opens the same data each time, as one more server would."""
    from service.settings import Settings
    from service.storage.store import Store

    opened = []

    def open_another(models=None, **changes):
        places = {"data_dir": tmp_path, "database_url": storage.database_url, "storage_url": storage.storage_url}
        opened.append(store := Store(Settings(models=models or {}, **places | changes)))
        return store

    yield open_another
    for store in opened:
        store.close()
