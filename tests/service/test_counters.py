import os
import tempfile

import pytest

from service.errors import CannotStart
from service.monitoring.counters import Counters, shared_memory


@pytest.fixture
def like_macos(monkeypatch):
    monkeypatch.delattr(os, "memfd_create", raising=False)
    monkeypatch.setattr(os, "access", lambda *_: False)


def count_in_two_workers():
    descriptor = shared_memory(2)
    first, second = Counters(descriptor, 0), Counters(descriptor, 1)
    os.close(descriptor)
    first.count(3, 200, 0.5)
    second.count(3, 200, 0.25)
    return first.totals(3).outcomes, second.totals(3).seconds


def test_workers_share_counts_without_memfd_and_leave_no_file(like_macos, monkeypatch, tmp_path):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    assert count_in_two_workers() == ({200: 2}, 0.75)
    assert not list(tmp_path.iterdir())


@pytest.mark.skipif(not os.access("/dev/shm", os.W_OK), reason="needs /dev/shm")
def test_they_need_no_temporary_folder_on_linux(monkeypatch, tmp_path):
    monkeypatch.delattr(os, "memfd_create", raising=False)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "absent"))
    assert count_in_two_workers() == ({200: 2}, 0.75)


def test_with_no_place_at_all_the_start_names_the_remedy(like_macos, monkeypatch, tmp_path):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "absent"))
    with pytest.raises(CannotStart, match="TMPDIR"):
        shared_memory(2)
