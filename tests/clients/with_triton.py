"""Run by `test_clients`, which sends the cases on standard input."""

import json
import sys
from itertools import product

import numpy as np
import tritonclient.http as triton
from numpy.testing import assert_array_equal, assert_raises_regex
from tritonclient.utils import InferenceServerException, triton_to_np_dtype

cases = json.load(sys.stdin)
client, headers = triton.InferenceServerClient(cases["url"].removeprefix("http://")), cases["headers"]
matrix, texts, columns = cases["matrix"], cases["texts"], cases["columns"]
model = matrix["model"]


def tensor(name, cells, datatype, binary=True):
    array = np.array(cells, triton_to_np_dtype(datatype))
    return triton.InferInput(name, list(array.shape), datatype).set_data_from_numpy(array, binary)


def check(case, inputs, names=("predictions", "decision_values"), **options):
    result = client.infer(case["model"], inputs, headers=dict(headers), **options)  # It adds to those that it gets.
    assert result.get_response()["model_version"] == case["model"]
    for name in names:
        found = result.as_numpy(name)
        found = [cell.decode() for cell in found] if isinstance(found[0], bytes) else found
        assert_array_equal(found, np.array(case["answer"][name]), strict=True)
    return result.get_response()


assert client.is_server_live(headers)
assert client.is_server_ready(headers)
assert client.get_server_metadata(headers)["extensions"] == ["binary_tensor_data"]
assert client.is_model_ready(model, headers=headers)
assert client.is_model_ready(model, model, headers)
assert not client.is_model_ready("nobody", headers=headers)
assert not client.is_model_ready(cases["unready"], headers=headers)
assert client.get_model_metadata(model, model, headers)["inputs"][0]["shape"] == [-1, 4]

datatypes = [f"{sign}INT{bits}" for sign in ("", "U") for bits in (8, 16, 32, 64)] + ["FP16", "FP32", "FP64"]
for datatype, binary in [*product(datatypes, (True, False)), ("BF16", True)]:
    check(matrix, [tensor("input-0", matrix["rows"], datatype, binary)])

for packing, binary in product((None, "gzip", "deflate"), (True, False)):
    options = {"request_compression_algorithm": packing, "response_compression_algorithm": packing}
    check(texts, [tensor("text", texts["rows"], "BYTES", binary)], **options)
    # Binary and JSON inputs side by side; the empty cell is NaN.
    kinds = {"weight": ("INT32", True), "peel": ("BYTES", not binary), "width": ("FP64", binary)}
    check(columns, [tensor(name, [row[name] for row in columns["rows"]], *kinds[name]) for name in kinds], **options)

inputs = [tensor("features", matrix["rows"], "FP64")]
outputs = [triton.InferRequestedOutput("probabilities"), triton.InferRequestedOutput("predictions", False)]
response = check(matrix, inputs, ("probabilities", "predictions"), outputs=outputs, request_id="7", model_version=model)
assert (response["id"], len(response["outputs"])) == ("7", 2)
result = client.async_infer(model, inputs, headers=dict(headers)).get_result()
assert result.as_numpy("predictions").tolist() == matrix["answer"]["predictions"]

with assert_raises_regex(InferenceServerException, r"^\[400\] .* has 2 columns, but the model was trained on 4"):
    client.infer(model, [tensor("features", [[1, 2]], "FP32")], headers=dict(headers))
with assert_raises_regex(InferenceServerException, r"^\[404\] .*'nobody'"):
    client.infer("nobody", inputs, headers=dict(headers))
client.close()
print("agreed")
