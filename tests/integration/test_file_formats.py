"""One table in every format, through training and prediction."""

import uuid
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from pyarrow import parquet

from tests.integration.helpers import predict, train, train_file, upload
from tests.svm_core.readers.conftest import saved, workbook
from tests.svm_core.readers.test_archives import zipped
from tests.svm_core.readers.test_columnar import write_stream
from tests.svm_core.readers.test_workbooks import xls, xlsx

RANDOM = np.random.default_rng(0)
FRAME = pd.DataFrame({"width": RANDOM.normal(size=60).round(2), "grade": RANDOM.choice(["p", "q", "r"], 60)})
FRAME["result"] = np.where(FRAME["width"] + (FRAME["grade"] == "q") > 0.3, "pass", "fail")
ROWS = [list(FRAME), *FRAME.to_numpy().tolist()]
CSV = FRAME.to_csv(index=False).encode()


def arff(frame, grades):
    header = f"@relation r\n@attribute width real\n@attribute grade {{{grades}}}\n@attribute result {{fail,pass}}\n"
    return f"{header}@data\n{frame.to_csv(index=False, header=False)}".encode()


FILES = {
    "json by column": lambda: FRAME.to_json().encode(),
    "json split": lambda: FRAME.to_json(orient="split").encode(),
    "arff": lambda: arff(FRAME, "p,q,r"),
    "xls": lambda: xls(ROWS),
    "zip": lambda: zipped({"README": "Parts", "parts.csv": CSV}),
    "feather": lambda: saved(FRAME.to_feather),
    "arrow stream": lambda: saved(lambda file: write_stream(pa.Table.from_pandas(FRAME), file)),
}


def answer(client, model, content, **settings):
    response = upload(client, "/predict", content, model_id=model["id"], include=["decision_values"], **settings)
    assert response.status_code == 200, response.text
    return response.json()


@pytest.fixture(scope="module")
def clean(server):
    model = train_file(server.client, CSV, target="result")
    return model, answer(server.client, model, CSV)["decision_values"]


@pytest.mark.parametrize("form", FILES)
def test_each_format_gives_the_result_of_csv(client, clean, form):
    model = train_file(client, FILES[form](), target="result")
    assert answer(client, model, FILES[form]())["decision_values"] == pytest.approx(clean[1])


def test_digits_that_arff_declares_nominal_are_categories(client):
    content = arff(FRAME.assign(grade=FRAME["grade"].map({"p": 1, "q": 2, "r": 3})), "1,2,3")
    for types, kind in ({}, "category"), ({"grade": "number"}, "number"):
        columns = train_file(client, content, target="result", types=types)["columns"]
        assert [column["type"] for column in columns if column["name"] == "grade"] == [kind]


WITH_EXTRA = {
    "parquet list": lambda: saved(FRAME.assign(extra=[["a", "b"]] * 60).to_parquet),
    "parquet binary": lambda: saved(FRAME.assign(extra=b"\xff\0").to_parquet),
    "json list": lambda: FRAME.assign(extra=[["a", "b"]] * 60).to_json(orient="records").encode(),
    "xlsx formula": lambda: xlsx([[*ROWS[0], "extra"], *([*row, "=1+1"] for row in ROWS[1:])]),
}


@pytest.mark.parametrize("form", WITH_EXTRA)
def test_a_column_that_cannot_be_read_is_refused_only_if_it_is_used(client, clean, form):
    content = WITH_EXTRA[form]()
    refusal = upload(client, "/train", content, target="result")
    assert (refusal.status_code, "'extra'" in refusal.json()["detail"]) == (422, True)
    for model in clean[0], train_file(client, content, target="result", ignore=["extra"]):
        assert answer(client, model, content)["decision_values"] == pytest.approx(clean[1])
    assert answer(client, clean[0], content, keep="*")["kept"]["width"]


def test_ids_are_kept_verbatim(client, clean):
    keys, numbers = [uuid.UUID(int=n**20) for n in range(60)], [10**37 + n for n in range(60)]
    table = pa.Table.from_pandas(FRAME).append_column("key", pa.array([key.bytes for key in keys], pa.uuid()))
    table = table.append_column("number", pa.array(map(Decimal, numbers), pa.decimal128(38, 0)))
    kept = answer(client, clean[0], saved(lambda file: parquet.write_table(table, file)), keep=["key", "number"])[
        "kept"
    ]
    assert kept == {"key": list(map(str, keys)), "number": numbers}


def test_a_float32_category_matches_however_the_model_spells_it(client):
    frame = FRAME.assign(grade=FRAME["grade"].map({"p": 0.1, "q": 0.2, "r": 0.3}))
    narrow = frame.astype({"width": "f4", "grade": "f4"})
    content, settings = saved(narrow.to_parquet), {"target": "result", "types": {"grade": "category"}}
    short = train_file(client, content, **settings)
    expected = answer(client, short, content)["decision_values"]
    assert answer(client, short, frame.to_csv(index=False).encode())["decision_values"] == pytest.approx(expected, 1e-4)
    assert answer(client, short, content, keep=["width"])["decision_values"] == expected

    records = narrow.to_dict("records")
    assert records[0]["grade"] not in (0.1, 0.2, 0.3)
    wide = train(client, {"features": records, **settings})
    sent = predict(client, wide["id"], records, include=["decision_values"])["decision_values"]
    assert answer(client, wide, content)["decision_values"] == sent == pytest.approx(expected)


@pytest.mark.parametrize("form", ["parquet", "xlsx"])
def test_durations_are_the_numbers_of_their_csv(client, form):
    minutes = np.random.default_rng(1).integers(1, 4000, 60).tolist()
    frame = pd.DataFrame({"wait": pd.to_timedelta(minutes, "min"), "result": [n > 2000 for n in minutes]})
    text = frame.assign(wait=[f"{n // 60}:{n % 60:02}:00" for n in minutes]).to_csv(index=False).encode()
    rows = [list(frame), *([wait.to_pytimedelta(), slow] for wait, slow in frame.to_numpy().tolist())]
    content = saved(frame.to_parquet) if form == "parquet" else workbook(data=rows)
    model = train_file(client, content, target="result", cv=5)
    assert model["metrics"]["validation"]["accuracy"] >= 0.9
    assert answer(client, model, text)["decision_values"] == pytest.approx(
        answer(client, model, content)["decision_values"]
    )
