import gzip
import io
import zipfile

import pandas as pd
import pytest

from svm_core.data.readers import limits
from svm_core.errors import InvalidData, InvalidSetting
from tests.svm_core.readers.conftest import rows_of, saved, workbook

TABLE = [["size", "kind"], [1.5, "a"], [2, "b"], [3, "a"]]
FRAME = pd.DataFrame(TABLE[1:], columns=TABLE[0])
CSV = FRAME.to_csv(index=False)


def zipped(members):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return file.getvalue()


@pytest.mark.parametrize(
    ("name", "data"),
    {"t.csv": CSV, "t.xlsx": workbook(t=TABLE), "t.parquet": saved(FRAME.to_parquet), "t": FRAME.to_json()}.items(),
    ids=lambda value: value[:9] if isinstance(value, str) else "",
)
def test_the_one_table_is_found_among_the_clutter(read, name, data):
    clutter = ["d/", f"__MACOSX/d/._{name}", "d/.DS_Store", "README.txt", "d/LICENSE", "d/t.names", "d/~$t.xlsx"]
    table = read(zipped({**dict.fromkeys(clutter, ""), f"d/{name}": data})).table
    assert (table.names, rows_of(table)) == (tuple(FRAME), TABLE[1:])


@pytest.mark.parametrize("name", ["index.csv", "licenses.csv", "citations.tsv"])
def test_a_table_may_be_named_like_a_note(read, name):
    with pytest.raises(InvalidData, match="several files"):
        read(zipped({name: CSV, "other.csv": CSV}))


def test_sheet_names_one_of_several_tables_or_a_sheet_of_the_only_one(read):
    archive = zipped({"d/train.csv": CSV, "d/test.csv": "size\n7\n"})
    with pytest.raises(InvalidData, match=r"'d/train.csv', 'd/test.csv'.*`sheet`"):
        read(archive)
    with pytest.raises(InvalidSetting, match=r"'d/train\.csv', 'd/test\.csv'"):
        read(archive, sheet="tset")
    for name in "d/test.csv", "Test.csv", "test":
        assert rows_of(read(archive, sheet=name).table) == [[7]]
    assert read(zipped({"b.xlsx": workbook(a=TABLE, b=TABLE[:3])}), sheet="b").table.n_rows == 2


def encrypted(archive):
    flags = archive.index(b"PK\x01\x02") + 8
    return archive[:flags] + b"\1" + archive[flags + 1 :]


REFUSED = {
    "holds no file": zipped({"d/": ""}),
    "within another": zipped({"inner.zip": zipped({"t.csv": CSV})}),
    "compressed twice": gzip.compress(zipped({"t.csv": CSV})),
    "encrypted": encrypted(zipped({"t.csv": CSV})),
    "ods": zipped({"content.xml": "", "META-INF/manifest.xml": ""}),
    "xlsb": zipped({"[Content_Types].xml": "", "xl/workbook.bin": ""}),
    "decompresses to more than": zipped({"t.csv": "0,0\n" * 500_000}),
}


@pytest.mark.parametrize("message", REFUSED)
def test_refuses_with_the_cause(read, monkeypatch, message):
    monkeypatch.setattr(limits, "ALWAYS_UNPACKED_BYTES", 100_000)
    with pytest.raises(InvalidData, match=message):
        read(REFUSED[message])
