import os
import stat

import pytest

from service.storage.files import folder


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


def test_a_folder_that_was_there_before_is_closed_to_others(open_store, tmp_path):
    open_store().close()
    for path in (tmp_path, *tmp_path.iterdir()):
        path.chmod(0o755)
    open_store()
    assert {mode(path) for path in (tmp_path, *tmp_path.iterdir())} == {0o700}


@pytest.mark.parametrize(("before", "neighbour"), [(0o1777, None), (0o755, "index.html")])
def test_a_folder_that_others_use_stays_open_but_our_data_in_it_does_not(open_store, tmp_path, before, neighbour):
    tmp_path.chmod(before)
    if neighbour:
        (tmp_path / neighbour).touch()
        (tmp_path / neighbour).chmod(0o644)
    open_store()
    assert mode(tmp_path) == before
    assert {mode(path) & 0o077 for path in tmp_path.iterdir() if path.name != neighbour} == {0}


@pytest.mark.skipif(os.geteuid() != 0, reason="needs to give a folder away")
def test_a_volume_of_another_owner_is_left_as_it_is(tmp_path):
    os.chown(tmp_path, 12345, 0)
    tmp_path.chmod(0o775)
    folder.prepare(tmp_path)
    assert (mode(tmp_path), mode(tmp_path / "models")) == (0o775, 0o700)
