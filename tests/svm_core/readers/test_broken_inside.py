"""Damage that no checksum shows: an archive's member is broken first, and then soundly packed."""

import bz2
import gzip
import io
import random
import zipfile

import pytest

from svm_core.data.readers import Hints, read_file
from svm_core.errors import InvalidData, StorageFailed
from svm_core.params import FileOptions
from tests.svm_core.readers.test_properties import broken, sound_file


def with_a_broken_member(data, rng):
    packed = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(data)) as sound, zipfile.ZipFile(packed, "w") as archive:
        names = [name for name in sound.namelist() if not name.startswith(("docProps", "xl/theme"))]
        chosen = rng.choice(names)
        for name in names:
            archive.writestr(name, broken(sound.read(name), rng) if name == chosen else sound.read(name))
    return packed.getvalue()


DAMAGE = {
    "member": with_a_broken_member,
    "gzip": lambda data, rng: gzip.compress(broken(data, rng)),
    "bzip2 stream": lambda data, rng: broken(bz2.compress(data), rng),
}


@pytest.mark.parametrize("count", [10, pytest.param(500, marks=pytest.mark.slow)])
@pytest.mark.parametrize(
    ("form", "damage"),
    [
        *((form, "member") for form in ("xlsx", "npz", "sparse npz")),
        *((form, "gzip") for form in ("parquet", "npy", "mat", "jsonl")),
        ("csv", "bzip2 stream"),
    ],
)
def test_a_file_that_is_broken_inside_is_read_or_cleanly_refused(read, put, form, damage, count):
    rng, data, folder = random.Random(form), sound_file(form), str(put("").parent)
    refusals = []
    for _ in range(count):
        try:
            assert read(DAMAGE[damage](data, rng)).table.n_rows > 0
        except InvalidData as error:
            refusals.append(str(error))
    assert refusals
    assert not [text for text in refusals if folder in text or "Traceback" in text or len(text) > 1000]


def test_a_packed_file_with_no_temporary_folder_is_refused_with_the_remedy(tmp_path, monkeypatch):
    (path := tmp_path / "rows").write_bytes(gzip.compress(sound_file("parquet")))
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path / "absent"))

    with pytest.raises(StorageFailed, match="Send it unpacked"):
        read_file(path, FileOptions(), Hints())
