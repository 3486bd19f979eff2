import pytest

from service.storage.store import Store


@pytest.fixture
def open_store(tmp_path):
    """Opens the same data folder each time, as one more server would."""
    opened = []

    def open_another(*args, **options):
        opened.append(store := Store(tmp_path, *args, **options))
        return store

    yield open_another
    for store in opened:
        store.close()
