"""The Open Inference Protocol, spoken by hand and checked against /predict. `tests/clients` has the real clients."""

import copy
import gzip
import json
import random
import struct
import zlib

import numpy as np
import pytest

from tests.integration.helpers import TINY, blobs, endless_job, predict, submit, train, train_file

LENGTH = "Inference-Header-Content-Length"
WHOLE = {
    f"{sign}INT{bits}": f"<{code}{bits // 8}" for sign, code in (("U", "u"), ("", "i")) for bits in (8, 16, 32, 64)
}
DTYPES = {"BOOL": "?", **WHOLE, "FP16": "<f2", "FP32": "<f4", "FP64": "<f8"}
PEOPLE = [
    {"age": 20 + row, "job": ["cook", "café owner"][row % 2], "member": row % 3 == 0, "plan": [0.1, 0.3][row % 2]}
    for row in range(12)
]
COLUMN_TYPES = {"age": "INT32", "job": "BYTES", "member": "BOOL", "plan": "FP32"}


def tensor(cells, datatype="FP64", name="features", **changes):
    cells = np.array(cells, object)
    return {"name": name, "datatype": datatype, "shape": list(cells.shape), "data": cells.ravel().tolist()} | changes


def columns(records):
    return [tensor([[record[name]] for record in records], kind, name) for name, kind in COLUMN_TYPES.items()]


def packed(one):
    if one["datatype"] == "BYTES":
        return b"".join(struct.pack("<I", len(text.encode())) + text.encode() for text in one["data"])
    if one["datatype"] == "BF16":
        return b"".join(struct.pack("<f", cell)[2:] for cell in one["data"])
    return np.array(one["data"], DTYPES[one["datatype"]]).tobytes()


def in_binary(inputs):
    """The inputs without their data, and their bytes."""
    bare = [{key: value for key, value in one.items() if key != "data"} for one in inputs]
    parts = list(map(packed, inputs))
    sized = [one | {"parameters": {"binary_data_size": len(part)}} for one, part in zip(bare, parts, strict=True)]
    return sized, b"".join(parts)


def send(client, name, document, tail=None, pack=bytes, headers=()):
    head = json.dumps(document).encode()
    headers = ({} if tail is None else {LENGTH: str(len(head))}) | dict(headers)
    return client.post(f"/v2/models/{name}/infer", content=pack(head + (tail or b"")), headers=headers)


def infer(client, name, inputs, binary=False, **fields):
    if not binary:
        return send(client, name, {"inputs": inputs, **fields})
    inputs, tail = in_binary(inputs)
    return send(client, name, {"inputs": inputs, "parameters": {"binary_data_output": True}, **fields}, tail)


def document_of(response):
    assert response.status_code == 200, response.text
    return json.loads(response.content[: int(response.headers.get(LENGTH, len(response.content)))])


def outputs_of(response):
    """Each output as nested lists, whichever way it came."""
    found, listed = {}, document_of(response)["outputs"]
    tail = response.content[int(response.headers.get(LENGTH, len(response.content))) :]
    for output in listed:
        cells = output.get("data")
        if cells is None:
            size = output["parameters"]["binary_data_size"]
            raw, tail = tail[:size], tail[size:]
            cells = [] if output["datatype"] == "BYTES" else np.frombuffer(raw, DTYPES[output["datatype"]]).tolist()
            while raw and output["datatype"] == "BYTES":
                end = 4 + int.from_bytes(raw[:4], "little")
                cells, raw = [*cells, raw[4:end].decode()], raw[end:]
        found[output["name"]] = np.array(cells, object).reshape(output["shape"]).tolist()
    assert not tail
    return found


def expected(client, model_id, features, include=("decision_values",), **options):
    answer = predict(client, model_id, features, include=include, **options)
    return {name: answer[name] for name in ("predictions", *include)}


def refusal(response, status=400):
    assert (response.status_code, response.headers["content-type"]) == (status, "application/json"), response.text
    assert response.json().keys() == {"error"}
    return response.json()["error"]


@pytest.fixture(scope="module")
def tiny(server):
    return train(server.client, TINY)["id"]


@pytest.fixture(scope="module")
def people(server):
    records = [record | {"note": "secret", "y": "ab"[row % 2]} for row, record in enumerate(PEOPLE)]
    types = {"member": "category", "plan": "category"}
    return train(server.client, {"features": records, "target": "y", "ignore": ["note"], "types": types})["id"]


@pytest.fixture(scope="module")
def three(server):
    features, labels = blobs(60, n_classes=3)
    return train(server.client, {"features": features, "labels": labels, "probability": True})["id"]


def test_the_server_describes_itself(client):
    assert client.get("/v2").json()["extensions"] == ["binary_tensor_data"]
    assert client.get("/v2/health/live").json() == {"live": True}
    assert client.get("/v2/health/ready").json() == {"live": True, "ready": True}


def test_metadata_names_the_tensors_and_holds_no_training_row(client, people, three):
    assert client.get(f"/v2/models/{people}").json() == {
        "name": people,
        "versions": [people],
        "platform": "svm-service_svm",
        "inputs": [
            {"name": name, "datatype": "FP64" if name == "age" else "BYTES", "shape": [-1, 1]} for name in COLUMN_TYPES
        ],
        "outputs": [
            {"name": "predictions", "datatype": "BYTES", "shape": [-1]},
            {"name": "decision_values", "datatype": "FP64", "shape": [-1]},
        ],
    }
    metadata = client.get(f"/v2/models/{three}/versions/{three}").json()
    assert metadata["inputs"] == [{"name": "features", "datatype": "FP64", "shape": [-1, 4]}]
    assert [output["shape"] for output in metadata["outputs"]] == [[-1], [-1, 3], [-1, 3]]


def test_the_textbook_answer(client, tiny):
    for name in tiny, f"{tiny}/versions/{tiny}":
        assert client.get(f"/v2/models/{name}/ready").json() == {"name": tiny, "ready": True}
        assert infer(client, name, [tensor([[0.5, 2]], name="any")], id="7").json() == {
            "model_name": tiny,
            "model_version": tiny,
            "id": "7",
            "parameters": {"classes": '["a","b"]'},
            "outputs": [
                {"name": "predictions", "datatype": "BYTES", "shape": [1], "data": ["a"]},
                {"name": "decision_values", "datatype": "FP64", "shape": [1], "data": [pytest.approx(-1.5)]},
            ],
        }


def test_an_alias_is_a_name_whose_version_is_the_id(client, tiny, three):
    for model, width in (tiny, 2), (three, 4):
        client.put("/aliases/inferring", json={"model_id": model}).raise_for_status()
        assert client.get("/v2/models/inferring").json()["versions"] == [model]
        for name in "inferring", f"inferring/versions/{model}":
            answer = document_of(infer(client, name, [tensor([[0] * width])]))
            assert (answer["model_name"], answer["model_version"]) == ("inferring", model)
    assert "use its id as the name" in refusal(client.get(f"/v2/models/inferring/versions/{tiny}"), 404)
    client.delete("/aliases/inferring").raise_for_status()


def test_a_model_that_is_absent_or_unready_is_never_a_200(client, tiny):
    waiting = submit(client, endless_job())
    try:
        cases = [("nobody", 404, "nobody"), (f"{tiny}/versions/1", 404, "no version '1'"), (waiting, 409, "is still")]
        for name, status, words in cases:
            assert words in refusal(client.get(f"/v2/models/{name}"), status)
            assert words in refusal(client.get(f"/v2/models/{name}/ready"), status)
            assert words in refusal(infer(client, name, [tensor([[0, 1]])]), status)
    finally:
        client.delete(f"/models/{waiting}")


@pytest.mark.parametrize("datatype", [*DTYPES, "BF16"])
def test_every_datatype_flat_nested_and_binary(client, tiny, datatype):
    rows = {"B": [[True, False], [False, True]], "U": [[200, 1], [0, 3]], "I": [[-100, 1], [5, 3]]}.get(datatype[0])
    rows = [[-1.5, 1], [2.25, 3]] if "F" in datatype else rows
    wanted = expected(client, tiny, rows)
    assert outputs_of(infer(client, tiny, [tensor(rows, datatype)])) == wanted
    assert outputs_of(infer(client, tiny, [tensor(rows, datatype, data=rows)])) == wanted
    assert outputs_of(infer(client, tiny, [tensor(rows, datatype)], binary=True)) == wanted


@pytest.mark.parametrize(
    ("settings", "datatype", "predictions"),
    [
        ({"labels": [False, False, True, True]}, "BOOL", [False, True]),
        ({"labels": [-1, -1, 2**60 + 1, 2**60 + 1]}, "INT64", [-1, 2**60 + 1]),
        ({"labels": [0, 0, 2**63 + 1, 2**63 + 1]}, "UINT64", [0, 2**63 + 1]),
        ({"labels": [1, 1, 2.5, 2.5]}, "FP64", [1, 2.5]),
        ({"labels": ["01", "01", "猫", "猫"]}, "BYTES", ["01", "猫"]),
        ({"labels": [-1, -1, 2**63 + 1, 2**63 + 1]}, "BYTES", ["-1", str(2**63 + 1)]),
        ({"labels": [0, 1, 3, 4], "task": "regression"}, "FP64", None),
        ({"labels": None, "task": "novelty", "kernel": "rbf", "C": None}, "INT64", None),
    ],
)
def test_the_predictions_datatype_is_true_to_the_labels(client, settings, datatype, predictions):
    model = train(client, {name: value for name, value in (TINY | settings).items() if value is not None})["id"]
    rows = [[0, 0], [9, 1]]
    assert client.get(f"/v2/models/{model}").json()["outputs"][0]["datatype"] == datatype
    for binary in False, True:
        response = infer(client, model, [tensor(rows)], binary)
        assert document_of(response)["outputs"][0]["datatype"] == datatype
        assert outputs_of(response)["predictions"] == (predictions or predict(client, model, rows)["predictions"])


@pytest.mark.parametrize("binary", [False, True])
def test_named_columns_match_by_name_and_keep_their_categories(client, people, binary):
    inputs = [tensor(range(12), "INT64", "extra"), *reversed(columns(PEOPLE))]
    response = infer(client, people, inputs, binary)
    assert outputs_of(response) == expected(client, people, PEOPLE)
    assert "warnings" not in document_of(response)["parameters"]
    assert "'age'" in refusal(infer(client, people, inputs[:-1], binary))
    assert "'job'" in refusal(infer(client, people, inputs[-1:], binary))


def test_a_matrix_of_texts_gives_mixed_columns_in_order(client, people):
    rows = [[str(cell) for cell in record.values()] for record in PEOPLE]
    assert outputs_of(infer(client, people, [tensor(rows, "BYTES")], True)) == expected(client, people, PEOPLE)


def test_one_tensor_of_texts_may_have_any_name(client):
    texts = ["a fine good film", "such good acting here", "a bad dull film", "such bad acting here"]
    records = [{"review": text} for text in texts]
    model = train(client, {"features": records, "labels": [1, 1, 0, 0], "types": {"review": "text"}})["id"]
    for name, shape, binary in ("review", [4], False), ("input-0", [4, 1], True):
        response = infer(client, model, [tensor(texts, "BYTES", name, shape=shape)], binary)
        assert outputs_of(response) == expected(client, model, records)


def test_null_and_nan_are_empty_cells_and_earn_a_warning(client, tiny):
    wanted = predict(client, tiny, [[None, 1]], include=["decision_values"])
    for cell, datatype, binary in (None, "FP64", 0), (None, "INT8", 0), (np.nan, "FP32", 0), (np.nan, "FP32", 1):
        response = infer(client, tiny, [tensor([[cell, 1]], datatype)], binary)
        assert outputs_of(response)["decision_values"] == wanted["decision_values"]
        assert json.loads(document_of(response)["parameters"]["warnings"]) == wanted["warnings"]


def test_outputs_come_as_they_were_asked_for(client, three):
    rows = blobs(5, seed=1)[0].tolist()
    wanted = expected(client, three, rows, ("decision_values", "probabilities"))
    assert outputs_of(infer(client, three, [tensor(rows)], True)) == wanted
    asked = [{"name": "probabilities"}, {"name": "predictions", "parameters": {"binary_data": False}}]
    response = infer(client, three, [tensor(rows)], True, outputs=asked)
    assert ["data" in output for output in document_of(response)["outputs"]] == [False, True]
    assert list(outputs_of(response).items()) == [(one["name"], wanted[one["name"]]) for one in asked]

    frame = outputs_of(infer(client, three, [tensor(rows)], parameters={"content_type": "pd"}))
    assert [frame[f"probabilities_{label}"] for label in range(3)] == np.transpose(wanted["probabilities"]).tolist()


def test_a_threshold_moves_the_prediction(client, tiny):
    response = infer(client, tiny, [tensor([[1, 0]])], parameters={"threshold": -1.5, "priority": 3})
    assert outputs_of(response)["predictions"] == ["b"]


@pytest.mark.parametrize("binary", [False, True])
def test_an_empty_batch_gets_empty_outputs_of_the_declared_shapes(client, tiny, people, three, binary):
    regression = train(client, TINY | {"labels": [0, 1, 3, 4], "task": "regression"})["id"]
    for model in tiny, people, three, regression:
        declared = client.get(f"/v2/models/{model}").json()
        inputs, outputs = (
            [one | {"shape": [0, *one["shape"][1:]]} for one in declared[side]] for side in ("inputs", "outputs")
        )
        nothing = {"parameters": {"binary_data_size": 0}} if binary else {"data": []}

        response = infer(client, model, [one | {"data": []} for one in inputs], binary)

        assert document_of(response)["outputs"] == [one | nothing for one in outputs]
        assert outputs_of(response) == {one["name"]: [] for one in outputs}


@pytest.mark.parametrize("binary", [False, True])
def test_a_large_request_gets_the_same_answers(client, three, binary):
    rows = blobs(40_000, seed=2)[0].tolist()
    response = infer(client, three, [tensor(rows)], binary, outputs=[{"name": "predictions"}])
    assert outputs_of(response) == expected(client, three, rows, ())


@pytest.mark.parametrize("binary", [False, True])
def test_many_rows_of_named_columns_get_the_same_answers(client, people, binary):
    records = PEOPLE * 300
    assert outputs_of(infer(client, people, columns(records), binary)) == expected(client, people, records)


def test_a_very_wide_sparse_model_takes_the_matrix_that_it_declares(client):
    model = train_file(client, b"1 1:1\n0 200000:1\n")["id"]
    (declared,) = client.get(f"/v2/models/{model}").json()["inputs"]
    rows = np.zeros((2, 200_000), int)
    rows[0, 0] = rows[1, -1] = 1
    assert declared["shape"] == [-1, 200_000]
    assert outputs_of(infer(client, model, [tensor(rows.tolist(), "UINT8")], binary=True))["predictions"] == [1, 0]


def test_a_small_request_for_a_huge_answer_is_refused_at_the_limit(client):
    def ask(model, n_rows, **fields):
        zeros = {"name": "x0", "datatype": "UINT8", "shape": [n_rows], "parameters": {"binary_data_size": n_rows}}
        document = {"inputs": [zeros], **fields}
        return send(client, model, document, bytes(n_rows), gzip.compress, {"Content-Encoding": "gzip"})

    many = train(
        client,
        {"features": [[row // 3] for row in range(180)], "labels": np.arange(180) // 3, "task": "classification"},
    )["id"]
    wordy = train(client, {"features": [[0], [1]], "labels": ["a" * 1000, "b"]})["id"]
    in_bytes = {"parameters": {"binary_data_output": True}}
    for response in ask(many, 300_000), ask(many, 600_000, **in_bytes), ask(wordy, 300_000):
        assert "SVM_MAX_ANSWER_BYTES" in refusal(response, 413)

    long = outputs_of(ask(many, 5000, **in_bytes))  # It is sent in several parts.
    one = expected(client, many, [[0]])
    assert long["predictions"] == one["predictions"] * 5000
    np.testing.assert_allclose(long["decision_values"], one["decision_values"] * 5000, atol=1e-9)


@pytest.mark.parametrize(("encoding", "pack"), [("gzip", gzip.compress), ("deflate", zlib.compress)])
def test_a_compressed_body_is_unpacked_within_the_limit(client, tiny, encoding, pack):
    inputs, tail = in_binary([tensor([[4, 0]])])
    request = client, tiny, {"inputs": inputs}, tail
    headers = {"Content-Encoding": encoding}
    assert outputs_of(send(*request, pack, headers))["predictions"] == ["b"]
    for damage in bytes, lambda body: pack(body)[:-3], lambda body: pack(body) + b"more":
        assert f"not one whole {encoding} stream" in refusal(send(*request, damage, headers))
    assert "decompresses to more" in refusal(send(*request, lambda body: pack(bytes(41 * 2**20), 1), headers), 413)
    assert "gzip or deflate" in refusal(send(*request, pack, {"Content-Encoding": "br"}))


@pytest.mark.parametrize(
    ("inputs", "words"),
    [
        ([], "inputs cannot be []. It should have at least 1 item, not 0."),
        ([{"name": "x"}], "inputs[0].datatype is missing"),
        ([tensor([[1, 2]], "FLOAT")], "inputs[0].datatype cannot be 'FLOAT'. It should be 'BOOL'"),
        ([tensor([[1, 2]], shape=[-1, 2])], "inputs[0].shape[0] cannot be -1"),
        ([tensor([[1, 2]], shape=[10**9, 2])], "1,000,000,000 rows, and the limit is"),
        ([tensor([[1, 2]], shape=[2, 2])], "has 2 cells, but its shape [2, 2] takes 4"),
        ([tensor([[1, 2], [3, 4]], data=[[1, 2, 3], [4]])], "a list of 3 where its shape [2, 2] calls for a list of 2"),
        ([tensor([], shape=[0, 3])], "has 3 columns, but the model was trained on 2"),
        ([tensor([], shape=[2, 0])], "gives each row 0 columns"),
        ([tensor([], shape=[0, 2**53, 2**53])], "Give it from 1 to"),
        ([tensor([], name="x0"), tensor([], name="other")], "'x1'"),
        ([tensor([[1, 2]], data=None)], "has no list of cells"),
        ([tensor([[1, 2], [3, "4"]])], "Input 'features', row 1, column 1 is '4', which is no FP64"),
        ([tensor([[1, 256]], "UINT8")], "row 0, column 1 is 256, which is no UINT8"),
        ([tensor([[1.5, 2]], "INT64")], "row 0, column 0 is 1.5, which is no INT64"),
        ([tensor([["1", "\ud800"]], "BYTES")], "row 0, column 1"),
        ([tensor([[1, np.inf]])], "row 0, column 1 is inf"),
        ([tensor([[1, 2, 3]])], "has 3 columns, but the model was trained on 2"),
        ([tensor([1, 2])], "Give it the shape [rows, 2], even for one row"),
        ([tensor([1], name="x0"), tensor([1, 2], name="x1")], "'x1' has 2 rows, but 'x0' has 1"),
        ([tensor([1], name="x0"), tensor([[1, 2]], name="x1")], "each of several inputs is one column"),
        ([tensor([1], name="x0"), tensor([1], name="x0"), tensor([1], name="x1")], "both named 'x0'"),
        ([tensor([[1, 2]], parameters={"binary_data_size": 16})], "both data and a binary_data_size"),
        (in_binary([tensor([[1, 2]])])[0], "16 bytes, but 0 follow the JSON"),
    ],
)
def test_a_bad_input_is_refused_with_its_place(client, tiny, inputs, words):
    assert words in refusal(infer(client, tiny, inputs))


def test_bad_bytes_and_bad_outputs_are_refused_with_their_place(client, tiny):
    def with_bytes(datatype, tail, **headers):
        one = tensor([[1, 2]], datatype, data=None, parameters={"binary_data_size": len(tail)})
        return refusal(send(client, tiny, {"inputs": [one]}, tail, headers=headers))

    def asking(output):
        return refusal(infer(client, tiny, [tensor([[1, 2]])], outputs=[output]))

    assert "has 8 bytes, but FP64 of shape [1, 2] takes 16" in with_bytes("FP64", bytes(8))
    assert "row 0, column 1 is not UTF-8" in with_bytes("BYTES", b"\1\0\0\0a\1\0\0\0\xff")
    assert "are not the 2 texts" in with_bytes("BYTES", b"\1\0\0\0a\x09\0\0\0b")
    for length in "-1", "x", "99999":
        assert f"{LENGTH} is '{length}'" in with_bytes("FP64", bytes(16), **{LENGTH: length})
    assert "trained with probability true" in asking({"name": "probabilities"})
    assert "outputs[0].parameters.classification" in asking({"name": "x", "parameters": {"classification": 2}})


def test_openapi_describes_the_request_and_its_example_works(client, tiny):
    document = client.get("/openapi.json").json()

    def resolved(reference):
        return document["components"]["schemas"][reference["$ref"].rpartition("/")[2]]

    operation = document["paths"]["/v2/models/{name}/infer"]["post"]
    schema = resolved(operation["requestBody"]["content"]["application/json"]["schema"])
    assert "BYTES" in resolved(schema["properties"]["inputs"]["items"])["properties"]["datatype"]["enum"]
    assert outputs_of(send(client, tiny, schema["examples"][0]))["predictions"] == ["a"]
    assert {"200", "400", "404", "409", "413", "503"} <= operation["responses"].keys()


ODD_VALUES = [
    *(None, True, 0, 1, 2, -1, 0.5, 2**31, 2**63, 2**64, 10**400, 1e300, np.nan, np.inf),
    *("", "x0", "age", "pd", "pd_json", "%", "\ud800", "\0", "BYTES", "BF16", "predictions", *DTYPES),
    *([], [[]], [1], [2, 1], [1, 2, 2], [None], ["a", "b"], [[1], 2], {}, {"a": 1}, {"content_type": "pd_json"}),
]


def slots(node):
    for key in node if isinstance(node, dict) else range(len(node)) if isinstance(node, list) else ():
        yield node, key
        yield from slots(node[key])


def with_a_byte_changed(data, rng):
    at = rng.randrange(len(data) + 1)
    return data[:at] + rng.choice([b"", b"\0", b"\x7f", b"\xff", rng.randbytes(1)]) + data[at + rng.choice([0, 1, 1]) :]


@pytest.mark.parametrize("count", [150, pytest.param(3000, marks=pytest.mark.slow)])
def test_a_broken_request_is_answered_or_cleanly_refused(client, tiny, people, count):
    rng, statuses = random.Random(count), []
    rows = [[1, 2], [3, 4]]
    sound = [(tiny, [tensor(rows, "FP32")]), (tiny, [tensor(rows, "INT16", data=rows)]), (people, columns(PEOPLE[:2]))]
    parameters = {"threshold": 0, "content_type": "np", "date_format": "%Y", "decimal": "."}
    outputs = [{"name": "decision_values", "parameters": {"binary_data": True}}]
    for _ in range(count):
        model, inputs = rng.choice(sound)
        inputs, tail = in_binary(inputs) if rng.random() < 0.5 else ([one | {"parameters": {}} for one in inputs], None)
        document = copy.deepcopy({"id": "1", "inputs": inputs, "parameters": parameters, "outputs": outputs})
        for _ in range(rng.randrange(3)):
            node, key = rng.choice(list(slots(document)))
            node[key] = copy.deepcopy(rng.choice(ODD_VALUES))
            if rng.random() < 0.1:
                del node[key]
        if tail and rng.random() < 0.5:
            tail = with_a_byte_changed(tail, rng)
        pack = (lambda body: with_a_byte_changed(body, rng)) if rng.random() < 0.1 else bytes
        response = send(client, model, document, tail, pack)
        statuses.append(response.status_code)
        if response.status_code == 200:
            assert np.isfinite(outputs_of(response).get("decision_values", 0)).all(), document
        else:
            assert len(refusal(response)) < 1000, document
    assert min(statuses.count(200), statuses.count(400)) > count / 10
